package io.tidegate.pulsar;

import static io.tidegate.Json.object;

import io.tidegate.Tidegate;
import io.tidegate.Timers;
import io.tidegate.pulsar.LegacyCoordinators.Totals;
import io.tidegate.pulsar.LegacyCoordinators.Unread;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * While the file has a `drain_id`, tells the gate `drain` how many legacy transactions remain in the
 * cluster. The gate takes them as the scalable coordinator's lag behind the legacy one.
 */
final class Drain implements AutoCloseable {
    private static final long POLL_MS = 100;

    private final Tidegate tidegate;
    private final LegacyCoordinators coordinators;
    private final Admission admission;
    /** Not the library's timer, since a reading waits for other brokers. */
    private final ScheduledExecutorService timer =
        Executors.newSingleThreadScheduledExecutor(work -> Timers.daemon("tidegate-drain", work));
    private String id;
    private boolean hasEnded;
    private long askedAt;
    private Totals previous;
    private volatile Map<String, Object> status;

    Drain(Tidegate tidegate, LegacyCoordinators coordinators, Admission admission) {
        this.tidegate = tidegate;
        this.coordinators = coordinators;
        this.admission = admission;
        timer.scheduleWithFixedDelay(Timers.surviving(this::poll, Library::log), 0, POLL_MS, TimeUnit.MILLISECONDS);
    }

    /** The gate's last answer, with the `id` and any reason that it was `unread`. Null with no drain. */
    Map<String, Object> status() {
        return status;
    }

    @Override
    public void close() {
        timer.shutdownNow();
    }

    private void poll() {
        Map<String, Object> settings = tidegate.settings();
        String wanted = settings == null ? null : (String) settings.get("drain_id");
        boolean isNew = !Objects.equals(wanted, id);
        if (isNew) {
            id = wanted;
            hasEnded = false;
            previous = null;
            status = null;
        }
        long idleMs = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - askedAt);
        if (id != null && (isNew || idleMs >= (Long) settings.get("drain_interval"))) {
            try {
                if (hasEnded) {
                    // Another broker's drain may still wait, and no client is left to load a partition.
                    coordinators.loadOwn();
                } else {
                    read();
                }
            } catch (Unread unread) {
                previous = null;
                if (!hasEnded) {
                    ask(null, unread.getMessage());
                }
            } finally {
                askedAt = System.nanoTime();
            }
        }
    }

    private void read() {
        if (admission.hasFault()) {
            throw new Unread(admission.whyIdle());
        }
        Supplier<Totals> cluster = coordinators.survey();
        Totals before = previous;
        if (before == null) {
            previous = cluster.get();
            ask(null, "it takes two readings to see whether transactions still begin");
            return;
        }
        long remaining = remaining(cluster, before);
        if (remaining > 0) {
            ask(remaining, null);
        } else {
            admission.openings.whilePaused(() -> ask(remaining(cluster, before), null));
        }
    }

    /** Those that began and ended between readings count too, or a busy client could look drained. */
    private long remaining(Supplier<Totals> cluster, Totals before) {
        // In this order, one that reaches its coordinator meanwhile is counted twice, and not missed.
        long opening = admission.openings.count();
        previous = cluster.get();
        return Math.max(opening + previous.open(), Math.abs(previous.begun() - before.begun()));
    }

    private void ask(Long remaining, String whyUnread) {
        List<Object> replicas = List.of(
            object("id", "legacy", "role", "outgoing", "collections", at(remaining)),
            object("id", "scalable", "role", "target", "collections", at(remaining == null ? null : 0L)));
        Map<String, Object> answer = tidegate.ask(
            object("op", "cutover", "name", "drain", "id", id, "replicas", replicas, "unread", remaining == null));
        hasEnded = answer.containsKey("verdict") && !answer.get("verdict").equals("hold");
        Map<String, Object> shown = object("id", id, "unread", hasEnded ? null : whyUnread);
        shown.putAll(answer);
        status = shown;
    }

    private static Map<String, Object> at(Long frontier) {
        return frontier == null ? null : object("transactions", object("frontier", frontier));
    }
}
