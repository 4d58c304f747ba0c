package io.tidegate.pulsar;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tidegate.Json;
import io.tidegate.Log;
import io.tidegate.RecordStorage;
import io.tidegate.Route;
import io.tidegate.Tidegate;
import java.io.IOException;
import java.net.URLEncoder;
import java.util.Collection;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.apache.pulsar.broker.service.Subscription;
import org.apache.pulsar.common.naming.TopicName;

/**
 * Asks the router named `subscriptions` which are background. A record lists those that were, so
 * that a start with a broken file does not set a paused replay free.
 */
final class DispatchRules {
    private static final String ROUTER = "subscriptions";
    private static final String BACKGROUND = "background";
    private static final String[] ATTRIBUTES = {"subscription", "tenant", "namespace", "topic"};
    /** Each reader has a new name. Past this many, those with no consumer are forgotten. */
    private static final int RECORDED_MAX = 1000;

    private final Tidegate tidegate;
    private final RecordStorage record;
    private final Set<String> recorded = ConcurrentHashMap.newKeySet();
    private final AtomicBoolean isUnsaved = new AtomicBoolean();
    private volatile boolean hasRouter;
    /** Each accepted file makes a new object. */
    private Object settings;
    private boolean hasWriteFailed;

    DispatchRules(Tidegate tidegate, RecordStorage record) {
        this.tidegate = tidegate;
        this.record = record;
        try {
            String text = record.read();
            if (text != null) {
                text.lines().forEach(recorded::add);
            }
        } catch (IOException unreadable) {
            Library.log(Log.Level.WARNING, "cannot read " + record + ": " + unreadable);
        }
    }

    /** Any thread may call it, and it never waits. */
    boolean isBackground(Subscription subscription) {
        TopicName topic = TopicName.get(subscription.getTopicName());
        String line = lineOf(subscription);
        if (!hasFile()) {
            return recorded.contains(line);
        }
        Route route = tidegate.route(ROUTER, ATTRIBUTES,
            new String[] {subscription.getName(), topic.getTenant(), topic.getNamespace(), pathOf(topic)});
        if (route == null && !hasFile()) {
            return recorded.contains(line);
        }
        boolean isBackground = route != null && route.backend.equals(BACKGROUND);
        if (isBackground ? recorded.add(line) : recorded.remove(line)) {
            isUnsaved.set(true);
        }
        return isBackground;
    }

    /** Whether a file has been accepted since the last call. */
    boolean takeChange() {
        Object before = settings;
        settings = tidegate.settings();
        if (settings == before) {
            return false;
        }
        // A route would answer this too, but would be counted.
        hasRouter = !tidegate.ask(Json.object("op", "sweep", "name", ROUTER)).containsKey("error");
        return true;
    }

    /** Null while the router decides. */
    String whyIdle() {
        if (!hasFile()) {
            return "only the subscriptions in " + record + " are held back, since the rules are not loaded";
        }
        return hasRouter ? null : "nothing is paced, since the file has no router named " + Json.quote(ROUTER);
    }

    /** It may wait for the disk. */
    void save(Collection<Subscription> connected) {
        if (!isUnsaved.getAndSet(false)) {
            return;
        }
        if (recorded.size() > RECORDED_MAX) {
            recorded.retainAll(connected.stream().map(DispatchRules::lineOf).collect(Collectors.toSet()));
        }
        try {
            record.write(recorded.stream().map(line -> line + "\n").collect(Collectors.joining()));
            hasWriteFailed = false;
        } catch (IOException failure) {
            if (!hasWriteFailed) {
                Library.log(Log.Level.WARNING, "cannot write " + record + ": " + failure.getMessage());
            }
            hasWriteFailed = true;
            isUnsaved.set(true);
        }
    }

    private boolean hasFile() {
        return tidegate.problem() == null && tidegate.settings() != null;
    }

    /** With no scheme, partition or segment, so that one rule holds for all, and through a migration. */
    private static String pathOf(TopicName topic) {
        return topic.getNamespace() + "/" + TopicName.get(topic.getPartitionedTopicName()).getLocalName();
    }

    private static String lineOf(Subscription subscription) {
        return URLEncoder.encode(pathOf(TopicName.get(subscription.getTopicName())), UTF_8) + " "
            + URLEncoder.encode(subscription.getName(), UTF_8);
    }
}
