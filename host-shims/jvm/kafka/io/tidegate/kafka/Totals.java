package io.tidegate.kafka;

import com.yammer.metrics.core.Gauge;
import com.yammer.metrics.core.Histogram;
import com.yammer.metrics.core.Meter;
import com.yammer.metrics.core.Metric;
import com.yammer.metrics.core.MetricName;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.server.metrics.KafkaYammerMetrics;

/** The broker's metrics, from its registry: JMX shows no sums, and is too slow to read so often. */
final class Totals {
    private static final Map<MetricName, Metric> ALL = KafkaYammerMetrics.defaultRegistry().allMetrics();

    /** These are of produce requests and consumers' fetches. */
    static final List<MetricName> QUEUE_TIME = times("RequestQueueTimeMs");
    /** Waits for replicas, for records and for quotas are left out, as none is the broker's doing. */
    static final List<MetricName> OWN_TIME = times("RequestQueueTimeMs", "LocalTimeMs", "ResponseQueueTimeMs");
    static final List<MetricName> SEND_TIME = times("ResponseSendTimeMs");

    static final MetricName QUEUE_SIZE = name("kafka.network:type=RequestChannel,name=RequestQueueSize");
    /** This is of the broker's handlers alone, and Kafka 4.0 lacks it. */
    static final MetricName BROKER_IDLE_NANOS =
        name("kafka.server:type=KafkaRequestHandlerPool,name=BrokerRequestHandlerAvgIdlePercent");
    static final MetricName IDLE_NANOS =
        name("kafka.server:type=KafkaRequestHandlerPool,name=RequestHandlerAvgIdlePercent");
    static final MetricName MOVED_IN = name("kafka.server:type=BrokerTopicMetrics,name=ReassignmentBytesInPerSec");
    static final MetricName MOVED_OUT = name("kafka.server:type=BrokerTopicMetrics,name=ReassignmentBytesOutPerSec");

    private static final MetricName STATE = name("kafka.server:type=KafkaServer,name=BrokerState");

    private Totals() {}

    /** Null outside a broker. */
    static Metric stateGauge() {
        return ALL.get(STATE);
    }

    /** NaN, here and below, until the broker has made the metric. */
    static double sum(List<MetricName> histograms) {
        double sum = 0;
        for (MetricName name : histograms) {
            sum += ALL.get(name) instanceof Histogram histogram ? histogram.sum() : Double.NaN;
        }
        return sum;
    }

    /** Kafka records a request's time to send last. */
    static double requests() {
        double count = 0;
        for (MetricName name : SEND_TIME) {
            count += ALL.get(name) instanceof Histogram histogram ? histogram.count() : Double.NaN;
        }
        return count;
    }

    static double count(MetricName name) {
        return ALL.get(name) instanceof Meter meter ? meter.count() : Double.NaN;
    }

    static double value(MetricName name) {
        return ALL.get(name) instanceof Gauge<?> gauge ? ((Number) gauge.value()).doubleValue() : Double.NaN;
    }

    private static List<MetricName> times(String... parts) {
        return Stream.of(parts).flatMap(part -> Stream.of("Produce", "FetchConsumer").map(
            request -> name("kafka.network:type=RequestMetrics,name=" + part + ",request=" + request))).toList();
    }

    /** Names are equal if their beans' are. */
    private static MetricName name(String bean) {
        return new MetricName("", "", "", null, bean);
    }
}
