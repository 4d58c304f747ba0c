package io.tidegate.kafka;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Properties;
import org.apache.kafka.clients.admin.AdminClientConfig;

/** How the shim reaches its own cluster: the inter-broker listener, and an operator's file. */
final class AdminLogin {
    /** Not broker settings: a login module is code, and those can be altered from afar. */
    private static final String FILE_PROPERTY = "tidegate.admin.config";
    private static final String PATIENCE_MS = "5000";
    private static final String PLAIN = "PLAINTEXT";

    private final BrokerSettings broker;

    AdminLogin(BrokerSettings broker) {
        this.broker = broker;
    }

    Properties settings() throws IOException {
        Properties settings = new Properties();
        settings.put(AdminClientConfig.CLIENT_ID_CONFIG, "tidegate-" + broker.get("node.id", ""));
        settings.put(AdminClientConfig.REQUEST_TIMEOUT_MS_CONFIG, PATIENCE_MS);
        String file = System.getProperty(FILE_PROPERTY);
        if (file != null) {
            try (var text = Files.newInputStream(Path.of(file))) {
                settings.load(text);
            }
        }
        if (!settings.containsKey(AdminClientConfig.BOOTSTRAP_SERVERS_CONFIG)) {
            String listener = broker.get("inter.broker.listener.name",
                broker.get("security.inter.broker.protocol", PLAIN));
            if (!settings.containsKey(AdminClientConfig.SECURITY_PROTOCOL_CONFIG)) {
                requirePlain(listener);
            }
            settings.put(AdminClientConfig.BOOTSTRAP_SERVERS_CONFIG, addressOf(listener));
        }
        settings.putIfAbsent(AdminClientConfig.DEFAULT_API_TIMEOUT_MS_CONFIG,
            settings.get(AdminClientConfig.REQUEST_TIMEOUT_MS_CONFIG));
        return settings;
    }

    /** A plain-text client takes a TLS alert for a length, and asks the broker's heap for 352 MB. */
    private void requirePlain(String listener) {
        String protocol = listener;
        for (String pair : broker.get("listener.security.protocol.map", "").split(",")) {
            String[] parts = pair.trim().split("\\s*:\\s*");
            if (parts.length == 2 && parts[0].equalsIgnoreCase(listener)) {
                protocol = parts[1];
            }
        }
        if (!protocol.equalsIgnoreCase(PLAIN)) {
            throw new IllegalStateException("the listener " + listener + " uses "
                + protocol.toUpperCase(Locale.ROOT) + "; give security.protocol and a login in the file that "
                + FILE_PROPERTY + " names");
        }
    }

    private String addressOf(String listenerName) {
        String name = listenerName + "://";
        String listeners = broker.get("advertised.listeners", "") + "," + broker.get("listeners", "");
        for (String listener : listeners.split("\\s*,\\s*")) {
            if (listener.regionMatches(true, 0, name, 0, name.length())) {
                return listener.substring(name.length()).replaceFirst("^(0\\.0\\.0\\.0)?:", "localhost:");
            }
        }
        throw new IllegalStateException("no listener starts with " + name
            + "; give bootstrap.servers in the file that " + FILE_PROPERTY + " names");
    }
}
