package io.tidegate.kafka;

import io.tidegate.Readings;
import io.tidegate.Sensor;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.metrics.KafkaMetric;

/** The broker's request load, and the traffic of its moves, since the last reading. */
final class Load {
    static final Pattern HANDLERS = Pattern.compile("data-plane-kafka-request-handler-\\d+");
    private static final List<String> QUOTAS = List.of("LeaderReplication", "FollowerReplication");

    private record Sums(long nanos, double requests, double queueMs, double allMs, double busyNanos) {
        static Sums now(int handlerPools) {
            long nanos = System.nanoTime();
            double busy = nanos - Totals.count(Totals.BROKER_IDLE_NANOS);
            if (Double.isNaN(busy)) {
                // Each pool adds its own idle share to this meter. Their busy shares' sum never reads low.
                busy = (double) handlerPools * nanos - Totals.count(Totals.IDLE_NANOS);
            }
            return new Sums(nanos, Totals.requests(), Totals.sum(Totals.QUEUE_TIME),
                Totals.sum(Totals.OWN_TIME) + Totals.sum(Totals.SEND_TIME), busy);
        }
    }

    private final Map<MetricName, KafkaMetric> throttledRates = new ConcurrentHashMap<>();
    /** By the time at which each one's tick ended. */
    private final SortedMap<Long, Long> limits = new TreeMap<>();
    private long windowNanos;
    private int handlerPools;
    private Collection<?> queue;
    private Sums last;
    private long workAtRead;
    private long inAtRead;
    private long outAtRead;

    /** A node that is also a controller has two pools and two queues, and the gauge is the controller's. */
    void configure(BrokerSettings settings) {
        windowNanos = TimeUnit.SECONDS.toNanos(Long.parseLong(settings.get("replication.quota.window.num", "11"))
            * Long.parseLong(settings.get("replication.quota.window.size.seconds", "1")));
        boolean isCombined = settings.hasRole("controller");
        handlerPools = isCombined ? 2 : 1;
        try {
            queue = isCombined ? Internals.find().requestQueue() : null;
        } catch (IllegalStateException unknownKafka) {
            Library.LOG.warn("tidegate: cannot tell the broker's request queue from the controller's: {}",
                unknownKafka.getMessage());
        }
    }

    void follow(KafkaMetric metric) {
        MetricName name = metric.metricName();
        if (QUOTAS.contains(name.group()) && name.name().equals("byte-rate")) {
            throttledRates.put(name, metric);
        }
    }

    void forget(KafkaMetric metric) {
        throttledRates.remove(metric.metricName());
    }

    Sensor.Snapshot snapshot() {
        Sensor.Snapshot snapshot = new Sensor.Snapshot();
        double requests = Totals.requests();
        snapshot.requests = (long) requests;
        snapshot.waitedMs = Totals.sum(Totals.OWN_TIME);
        snapshot.hasQueue = queue != null ? !queue.isEmpty() : Totals.value(Totals.QUEUE_SIZE) > 0;
        snapshot.work = moved();
        return Double.isNaN(requests + snapshot.waitedMs) ? null : snapshot;
    }

    Readings read(Sensor sensor, long limit) {
        Readings readings = sensor.take();
        workAtRead = moved();
        inAtRead = (long) Totals.count(Totals.MOVED_IN);
        outAtRead = (long) Totals.count(Totals.MOVED_OUT);
        // Traffic to replicas in sync uses up the limit too. Only Kafka's slow average has that,
        // which Quotas scales with the limit. What a rise added to it was never moved.
        double average = throttledRates.values().stream()
            .mapToDouble(metric -> (Double) metric.metricValue()).max().orElse(0);
        readings.used = Math.max(readings.used, Math.min(average / Math.max(limit, 1), 1) * lowestLimit(limit));

        Sums before = last;
        last = Sums.now(handlerPools);
        if (before != null) {
            double requests = last.requests - before.requests;
            readings.signals.put("mean_time", readings.mean(last.allMs - before.allMs, requests));
            readings.signals.put("queue_time", readings.mean(last.queueMs - before.queueMs, requests));
            double busy = (last.busyNanos - before.busyNanos) / (last.nanos - before.nanos);
            readings.override = 100 * Math.max(0, Math.min(1, busy));
            readings.signals.put("handlers_busy", readings.override);
        }
        return readings;
    }

    /** The lowest limit that was in force during the average's window. */
    private long lowestLimit(long limit) {
        long now = System.nanoTime();
        limits.headMap(now - windowNanos).clear();
        limits.put(now, limit);
        return Collections.min(limits.values());
    }

    /** Each direction has the whole limit, so each tick counts the one that moved more. */
    private long moved() {
        return workAtRead + Math.max((long) Totals.count(Totals.MOVED_IN) - inAtRead,
            (long) Totals.count(Totals.MOVED_OUT) - outAtRead);
    }
}
