package io.tidegate.pulsar;

import io.prometheus.client.Collector.MetricFamilySamples;
import io.prometheus.client.Collector.Type;
import io.prometheus.client.exporter.common.TextFormat;
import io.tidegate.Pacing;
import io.tidegate.Sample;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.apache.pulsar.broker.stats.prometheus.PrometheusRawMetricsProvider;
import org.apache.pulsar.common.util.SimpleTextOutputStream;

/**
 * Adds to the broker's /metrics/. Prometheus's default registry would not do: Pulsar prints its labels
 * with backslashes and line breaks unescaped, and one of those would spoil the whole page.
 */
final class Metrics implements PrometheusRawMetricsProvider {
    private final String cluster;
    private final Pacing pacing;
    private final BooleanSupplier isEnforcing;

    Metrics(String cluster, Pacing pacing, BooleanSupplier isEnforcing) {
        this.cluster = cluster;
        this.pacing = pacing;
        this.isEnforcing = isEnforcing;
    }

    @Override
    public void generate(SimpleTextOutputStream page) {
        List<Sample> samples = pacing.samples();
        samples.add(new Sample("tidegate_pulsar_enforcing", "1 while the router's rules decide each request",
            isEnforcing.getAsBoolean()));
        Map<String, List<Sample>> byMetric = new LinkedHashMap<>();
        for (Sample sample : samples) {
            sample.labels.put("cluster", cluster);
            byMetric.computeIfAbsent(sample.metric, name -> new ArrayList<>()).add(sample);
        }
        List<MetricFamilySamples> families = byMetric.values().stream().map(Metrics::family).toList();
        StringWriter text = new StringWriter();
        try {
            TextFormat.write004(text, Collections.enumeration(families));
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        page.write(text.toString());
    }

    private static MetricFamilySamples family(List<Sample> samples) {
        Sample first = samples.get(0);
        return new MetricFamilySamples(first.metric, first.isCounter ? Type.COUNTER : Type.GAUGE, first.help,
            samples.stream().map(sample -> new MetricFamilySamples.Sample(sample.metric,
                List.copyOf(sample.labels.keySet()), List.copyOf(sample.labels.values()), sample.value)).toList());
    }
}
