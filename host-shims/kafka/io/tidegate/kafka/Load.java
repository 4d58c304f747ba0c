package io.tidegate.kafka;

import io.tidegate.Readings;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.management.JMException;
import javax.management.ObjectName;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.metrics.KafkaMetric;

/** The broker's request load since the last reading. Kafka gives it only as totals, in JMX. */
final class Load {
    private static final List<String> FOREGROUND = List.of("Produce", "FetchConsumer");
    /** A request's time in this broker, less its waits for replicas, for records and for quotas. */
    private static final List<String> OWN_TIMES = List.of(
        "RequestQueueTimeMs", "LocalTimeMs", "ResponseQueueTimeMs", "ResponseSendTimeMs");
    private static final List<String> QUOTAS = List.of("LeaderReplication", "FollowerReplication");

    private record Totals(long nanos, double requests, double queueMs, double ownMs, double idleNanos) {}

    private final Map<MetricName, KafkaMetric> throttledRates = new ConcurrentHashMap<>();
    private Totals last;

    void follow(KafkaMetric metric) {
        MetricName name = metric.metricName();
        if (QUOTAS.contains(name.group()) && name.name().equals("byte-rate")) {
            throttledRates.put(name, metric);
        }
    }

    void forget(KafkaMetric metric) {
        throttledRates.remove(metric.metricName());
    }

    Readings read() {
        Readings readings = new Readings();
        Totals before = last;
        last = totals();
        readings.used = throttledRates.values().stream()
            .mapToDouble(metric -> (Double) metric.metricValue()).max().orElse(0);
        if (before == null) {
            return readings;
        }
        double nanos = last.nanos - before.nanos;
        double requests = last.requests - before.requests;
        // With requests waiting and none finished, the broker may be stuck rather than idle.
        boolean isIdle = number("kafka.network:type=RequestChannel,name=RequestQueueSize", "Value") == 0;
        double perRequest = requests > 0 ? 1 / requests : isIdle ? 0 : Double.NaN;
        readings.signal = Math.max(0, last.ownMs - before.ownMs) * perRequest;
        readings.signals.put("queue_time", Math.max(0, last.queueMs - before.queueMs) * perRequest);
        readings.override = 100 * Math.max(0, 1 - (last.idleNanos - before.idleNanos) / nanos);
        readings.signals.put("handlers_busy", readings.override);
        readings.demand = requests * 1e9 / nanos;
        return readings;
    }

    private static Totals totals() {
        double requests = 0;
        double queueMs = 0;
        double ownMs = 0;
        for (String request : FOREGROUND) {
            requests += number(histogram("RequestQueueTimeMs", request), "Count");
            queueMs += sum(histogram("RequestQueueTimeMs", request));
            for (String time : OWN_TIMES) {
                ownMs += sum(histogram(time, request));
            }
        }
        String idle = "kafka.server:type=KafkaRequestHandlerPool,name=RequestHandlerAvgIdlePercent";
        return new Totals(System.nanoTime(), requests, queueMs, ownMs, number(idle, "Count"));
    }

    private static String histogram(String time, String request) {
        return "kafka.network:type=RequestMetrics,name=" + time + ",request=" + request;
    }

    /**
     * The bean shows no sum. A request that ends between the two reads would add a lifetime's mean
     * to it, which is small beside a tick's total.
     */
    private static double sum(String histogram) {
        return number(histogram, "Mean") * number(histogram, "Count");
    }

    /** NaN, a missing reading, until the broker has made the bean. */
    private static double number(String bean, String attribute) {
        try {
            return ((Number) ManagementFactory.getPlatformMBeanServer()
                .getAttribute(new ObjectName(bean), attribute)).doubleValue();
        } catch (JMException absent) {
            return Double.NaN;
        }
    }
}
