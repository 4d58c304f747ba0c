package io.tidegate.kafka;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The settings that Kafka hands a plugin. */
final class BrokerSettings {
    private final Map<String, Object> values;

    BrokerSettings(Map<String, ?> values) {
        this.values = new HashMap<>(values);
    }

    /** A reporter gets text at start, but parsed values when it is added to a running broker. */
    String get(String key, String absent) {
        Object value = values.get(key);
        if (value instanceof List<?> list) {
            return list.stream().map(String::valueOf).collect(Collectors.joining(","));
        }
        return value == null ? absent : value.toString().trim();
    }

    boolean hasRole(String role) {
        return get("process.roles", "").contains(role);
    }

    /** The one folder that a broker can write, keeps through a restart, and cannot run without. */
    Path metadataFolder() {
        String folders = get("metadata.log.dir", get("log.dirs", get("log.dir", "/tmp/kafka-logs")));
        return Path.of(folders.split(",")[0].trim());
    }
}
