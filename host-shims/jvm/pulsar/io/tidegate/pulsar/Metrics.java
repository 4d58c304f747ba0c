package io.tidegate.pulsar;

import io.prometheus.client.Collector;
import io.prometheus.client.CollectorRegistry;
import io.tidegate.Pacing;
import io.tidegate.Sample;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;

/** Pulsar prints Prometheus's default registry at /metrics/, and adds its `cluster` label. */
final class Metrics extends Collector implements Collector.Describable, AutoCloseable {
    private final Pacing pacing;
    private final BooleanSupplier isEnforcing;

    Metrics(Pacing pacing, BooleanSupplier isEnforcing) {
        this.pacing = pacing;
        this.isEnforcing = isEnforcing;
        CollectorRegistry.defaultRegistry.register(this);
    }

    @Override
    public List<MetricFamilySamples> collect() {
        List<Sample> samples = pacing.samples();
        samples.add(new Sample("tidegate_pulsar_enforcing", "1 while the router's rules decide each request",
            isEnforcing.getAsBoolean()));
        Map<String, List<Sample>> byMetric = new LinkedHashMap<>();
        samples.forEach(sample -> byMetric.computeIfAbsent(sample.metric, name -> new ArrayList<>()).add(sample));
        return byMetric.values().stream().map(Metrics::family).toList();
    }

    /** A reload adds and drops metrics, so none is promised. */
    @Override
    public List<MetricFamilySamples> describe() {
        return List.of();
    }

    @Override
    public void close() {
        CollectorRegistry.defaultRegistry.unregister(this);
    }

    private static MetricFamilySamples family(List<Sample> samples) {
        Sample first = samples.get(0);
        return new MetricFamilySamples(first.metric, first.isCounter ? Type.COUNTER : Type.GAUGE, first.help,
            samples.stream().map(sample -> new MetricFamilySamples.Sample(sample.metric,
                List.copyOf(sample.labels.keySet()), List.copyOf(sample.labels.values()), sample.value)).toList());
    }
}
