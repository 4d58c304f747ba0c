package io.tidegate.kafka;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.metrics.KafkaMetric;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.metrics.Quota;
import org.apache.kafka.image.loader.MetadataLoader;

/**
 * The parts of the running broker that Kafka hands to no plugin. They are reached by name, because
 * their classes move between releases. A name that this Kafka lacks gives an IllegalStateException.
 */
final class Internals {
    /** One side's ReplicationQuotaManager, which is all that Kafka's throttle settings act on. */
    record Limiter(Object manager) {
        void setBound(double bytesPerSecond) {
            call(manager, "updateQuota", Quota.upperBound(bytesPerSecond));
        }

        /** Multiplies the traffic that the quota's average remembers. */
        void scalePast(double factor) {
            var metrics = (Metrics) field(manager, "metrics");
            KafkaMetric rate = metrics.metric((MetricName) field(manager, "rateMetricName"));
            if (rate == null) {
                return;
            }
            synchronized (field(rate, "lock")) {
                for (Object sample : (List<?>) field(field(rate.measurable(), "stat"), "samples")) {
                    try {
                        Field bytes = open(sample, "value");
                        bytes.setDouble(sample, factor * bytes.getDouble(sample));
                    } catch (IllegalAccessException failure) {
                        throw new IllegalStateException(failure.toString());
                    }
                }
            }
        }

        void throttleAll(String topic) {
            call(manager, "markThrottled", topic);
        }

        void throttleOnly(String topic, Collection<Integer> partitions) {
            if (partitions.isEmpty()) {
                call(manager, "removeThrottle", topic);
            } else {
                call(manager, "markThrottled", topic, List.copyOf(partitions));
            }
        }
    }

    private static final String SERVER_CLASS = "kafka.server.BrokerServer";

    private final Object server;

    private Internals(Object server) {
        this.server = server;
    }

    /** The gauge of the broker's state holds a function, which holds the broker. */
    static Internals find() {
        return fieldsOf(Totals.stateGauge()).stream().flatMap(function -> fieldsOf(function).stream())
            .filter(held -> held != null && held.getClass().getName().equals(SERVER_CLASS))
            .map(Internals::new).findAny()
            .orElseThrow(() -> new IllegalStateException("no " + SERVER_CLASS + " was found"));
    }

    Limiter limiter(Side side) {
        return new Limiter(call(call(server, "quotaManagers"), side.word));
    }

    MetadataLoader loader() {
        return (MetadataLoader) call(call(server, "sharedServer"), "loader");
    }

    /** Completes once the broker's own publisher has had its first metadata. */
    CompletableFuture<?> firstPublish() {
        return (CompletableFuture<?>) call(call(server, "brokerMetadataPublisher"), "firstPublishFuture");
    }

    Collection<?> requestQueue() {
        Object channel = call(call(server, "socketServer"), "dataPlaneRequestChannel");
        if (field(channel, "requestQueue") instanceof Collection<?> queue) {
            return queue;
        }
        throw new IllegalStateException("requestQueue is not a collection");
    }

    private static Object field(Object owner, String name) {
        return read(open(owner, name), owner);
    }

    private static Field open(Object owner, String name) {
        for (Class<?> type = owner.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name) && field.trySetAccessible()) {
                    return field;
                }
            }
        }
        throw new IllegalStateException(owner.getClass().getName() + " has no field " + name);
    }

    private static List<Object> fieldsOf(Object owner) {
        return owner == null ? List.of() : Arrays.stream(owner.getClass().getDeclaredFields())
            .filter(field -> !Modifier.isStatic(field.getModifiers())).map(field -> read(field, owner)).toList();
    }

    private static Object read(Field field, Object owner) {
        try {
            field.setAccessible(true);
            return field.get(owner);
        } catch (IllegalAccessException | RuntimeException failure) {
            throw new IllegalStateException(failure.toString());
        }
    }

    private static Object call(Object target, String name, Object... arguments) {
        Class<?>[] types = Arrays.stream(arguments)
            .map(argument -> argument instanceof List ? List.class : argument.getClass()).toArray(Class<?>[]::new);
        try {
            return target.getClass().getMethod(name, types).invoke(target, arguments);
        } catch (ReflectiveOperationException | RuntimeException failure) {
            throw new IllegalStateException(
                "cannot call " + name + ": " + (failure.getCause() == null ? failure : failure.getCause()));
        }
    }
}
