package io.tidegate.kafka;

import io.tidegate.Pace;
import io.tidegate.Pacing;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiConsumer;
import org.apache.kafka.image.MetadataDelta;
import org.apache.kafka.image.MetadataImage;
import org.apache.kafka.image.loader.LoaderManifest;
import org.apache.kafka.image.loader.MetadataLoader;
import org.apache.kafka.image.publisher.MetadataPublisher;

/**
 * Applies the limit to this broker's replication quotas in memory. Unlike Kafka's settings, that needs
 * no login or controller, has room for any number of partitions, and overwrites nothing of an operator's.
 *
 * <p>It hears of each change to the metadata twice. Before the broker does, it marks a new move, which
 * is thus throttled from its first fetch. After the broker has reset the quotas from its settings, it
 * sets them again. A quota that no move needs is put back as an operator's settings have it, and is
 * then left alone.
 *
 * <p>The lock is held only for work in memory, since Kafka's metadata thread takes it.
 */
final class Quotas {
    /** At a bound of 0, Kafka would still let one fetch through in each window. */
    private static final double CLOSED = -1;

    /** A strict limit, such as a pause, applies even where an operator has set a higher rate. */
    private record Limit(long rate, boolean isStrict) {
        static Limit of(Pace pace) {
            return pace == null ? null
                : new Limit(pace.limit, pace.limit == 0 || pace.isHeld() || pace.action.equals("manual"));
        }
    }

    private final Pacing pacing;
    private final Runnable onNewLimit;
    private final ClusterView view;
    private final List<MetadataPublisher> publishers = new ArrayList<>();
    /** The sides that differ from an operator's settings, with the topics marked for moves. */
    private final Map<Side, Set<String>> altered = new EnumMap<>(Side.class);
    /** Each side's bound, while that is the limit and no pause. */
    private final Map<Side, Long> rates = new EnumMap<>(Side.class);
    private Internals broker;
    private MetadataLoader loader;
    private Limit limit;
    private String failure;
    private String lastNote;
    private boolean isClosed;

    Quotas(Pacing pacing, int brokerId, Runnable onNewLimit) {
        this.pacing = pacing;
        this.onNewLimit = onNewLimit;
        view = new ClusterView(brokerId);
    }

    /** Kafka starts its reporters before it installs its own publishers, which run in that order. */
    synchronized void start() {
        limit = Limit.of(pacing.pace());
        guarded(() -> {
            broker = Internals.find();
            loader = broker.loader();
            install("before", (delta, image) -> {
                if (view.update(delta, image)) {
                    apply();
                }
            });
            broker.firstPublish().thenRun(() -> guarded(() -> {
                apply();
                install("after", (delta, image) -> {
                    if (delta.configsDelta() != null) {
                        apply();
                    }
                });
            }));
        });
    }

    /** Takes the limit in force, and gives null or what it fails to hold back. */
    synchronized String follow() {
        Limit old = limit;
        limit = Limit.of(pacing.pace());
        if (!Objects.equals(old, limit)) {
            guarded(this::apply);
            if (!isWorking() || old == null || limit == null || old.isStrict || limit.isStrict) {
                onNewLimit.run();
            }
        }
        return lastNote;
    }

    /** If not, only Kafka's settings throttle a move. */
    synchronized boolean isWorking() {
        return failure == null;
    }

    synchronized void close() {
        limit = null;
        guarded(this::apply);
        isClosed = true;
        publishers.forEach(publisher -> loader.removeAndClosePublisher(publisher));
    }

    private void install(String name, BiConsumer<MetadataDelta, MetadataImage> listener) {
        MetadataPublisher publisher = new MetadataPublisher() {
            @Override
            public String name() {
                return "tidegate-" + name;
            }

            @Override
            public void onMetadataUpdate(MetadataDelta delta, MetadataImage image, LoaderManifest manifest) {
                guarded(() -> listener.accept(delta, image));
            }

            @Override
            public void close() {}
        };
        loader.installPublishers(List.of(publisher));
        publishers.add(publisher);
    }

    /** Kafka can halt for a publisher that throws. After a failure the view may be wrong, so it lasts. */
    private synchronized void guarded(Runnable work) {
        if (isClosed) {
            return;
        }
        try {
            work.run();
        } catch (RuntimeException | LinkageError | OutOfMemoryError thrown) {
            failure = failure == null ? thrown.toString() : failure;
            report(List.of());
        }
    }

    private void apply() {
        List<String> shortfalls = new ArrayList<>();
        for (Side side : Side.values()) {
            apply(side, shortfalls);
        }
        List<String> sends = limit == null ? List.of() : view.unthrottledSends();
        if (!sends.isEmpty()) {
            shortfalls.add("this broker sends " + sends.get(0) + (sends.size() > 1 ? " and others" : "")
                + " unthrottled while an old replica catches up, so only the receiver's limit holds");
        }
        report(shortfalls);
    }

    private void apply(Side side, List<String> shortfalls) {
        Map<String, List<Integer>> moving = limit == null ? Map.of() : view.throttled(side);
        // A rate of ours stays in the settings, needed or not, while they cannot be written.
        if (moving.isEmpty() && !altered.containsKey(side) && !view.hasOurRate(side)) {
            return;
        }
        Long operators = view.operatorsRate(side);
        boolean isOurs = !moving.isEmpty() && (operators == null || limit.isStrict && limit.rate < operators);
        if (!moving.isEmpty() && !isOurs && !limit.isStrict) {
            shortfalls.add("an operator's " + side.rateKey + " of " + operators + " applies in place of the limit");
        }

        Internals.Limiter limiter = broker.limiter(side);
        Set<String> topics = new HashSet<>(view.listedTopics());
        topics.addAll(moving.keySet());
        topics.addAll(altered.getOrDefault(side, Set.of()));
        for (String topic : topics) {
            // A side has one rate, and ours must not hold back replicas that are not moving.
            if (!isOurs && view.listsAll(side, topic)) {
                limiter.throttleAll(topic);
            } else {
                Set<Integer> partitions = new HashSet<>(moving.getOrDefault(topic, List.of()));
                partitions.addAll(isOurs ? List.of() : view.operatorsPartitions(side, topic));
                limiter.throttleOnly(topic, partitions);
            }
        }
        Long oldRate = isOurs && limit.rate > 0 ? rates.put(side, limit.rate) : rates.remove(side);
        if (isOurs) {
            // Kafka bounds an average over some seconds. Left as it is, that would let a burst through
            // after a rise, and stop the copy after a fall.
            if (oldRate != null && limit.rate > 0 && limit.rate != oldRate) {
                limiter.scalePast((double) limit.rate / oldRate);
            }
            limiter.setBound(limit.rate == 0 ? CLOSED : limit.rate);
        } else {
            limiter.setBound(operators == null ? Long.MAX_VALUE : operators);
        }
        altered.compute(side, (unused, old) -> moving.isEmpty() ? null : moving.keySet());
    }

    private void report(List<String> shortfalls) {
        String note = shortfalls.isEmpty() ? null : String.join("; ", shortfalls);
        if (failure != null) {
            note = "this broker's quotas are out of reach, so a move is throttled only where the log shows "
                + "that Kafka's settings were written, and not in its first second (" + failure + ")";
        }
        if (note != null && !note.equals(lastNote)) {
            Library.LOG.warn("tidegate: {}", note);
        }
        lastNote = note;
        pacing.setNote(note);
    }
}
