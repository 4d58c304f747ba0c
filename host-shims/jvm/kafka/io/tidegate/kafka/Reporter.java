package io.tidegate.kafka;

import io.tidegate.Pace;
import io.tidegate.Sensor;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.apache.kafka.common.metrics.KafkaMetric;
import org.apache.kafka.common.metrics.MetricsReporter;

/** For `metric.reporters`: ticks the monitor, and applies its limit. Kafka holds locks in these calls. */
public final class Reporter implements MetricsReporter {
    private static final String RELOAD_KEY = "tidegate.reload";
    private static final String INTERVAL_PROPERTY = "tidegate.interval.ms";
    /** About the window over which Kafka enforces a quota. */
    private static final long DEFAULT_INTERVAL_MS = 10_000;
    private static final long MIN_INTERVAL_MS = 100;
    private static final long MAX_POLL_MS = 1000;

    private final Load load = new Load();
    private Library library;
    private Sensor sensor;
    private SettingsWriter writer;
    private Quotas quotas;
    private Object reloadValue;

    @Override
    public synchronized void configure(Map<String, ?> settings) {
        var broker = new BrokerSettings(settings);
        // Controller-only nodes load reporters too, and so do the broker's own clients.
        if (!broker.hasRole("broker") || library != null) {
            return;
        }
        int id = Integer.parseInt(broker.get("node.id", ""));
        long interval = interval();
        Library shared = Library.acquire(broker);
        library = shared;
        reloadValue = settings.get(RELOAD_KEY);
        quotas = new Quotas(shared.pacing, id, () -> writer.wake());
        writer = new SettingsWriter(shared.pacing, id, new AdminLogin(broker), Math.min(interval, MAX_POLL_MS),
            quotas::isWorking);
        shared.setFollower(quotas::follow);
        quotas.start();
        writer.start();
        if (shared.tidegate.problem() == null) {
            load.configure(broker);
            sensor = new Sensor(Load.HANDLERS, load::snapshot);
            sensor.follow(shared.tidegate, Library.MONITOR);
            sensor.start(interval, () -> tick(shared), shared::log);
        }
    }

    @Override
    public Set<String> reconfigurableConfigs() {
        return Set.of(RELOAD_KEY);
    }

    @Override
    public synchronized void reconfigure(Map<String, ?> settings) {
        if (library != null && !Objects.equals(reloadValue, settings.get(RELOAD_KEY))) {
            reloadValue = settings.get(RELOAD_KEY);
            library.reloadSoon();
        }
    }

    @Override
    public void init(List<KafkaMetric> metrics) {
        metrics.forEach(load::follow);
    }

    @Override
    public void metricChange(KafkaMetric metric) {
        load.follow(metric);
    }

    @Override
    public void metricRemoval(KafkaMetric metric) {
        load.forget(metric);
    }

    @Override
    public synchronized void close() {
        if (library != null) {
            if (sensor != null) {
                sensor.close();
            }
            quotas.close();
            library.setFollower(null);
            writer.stop();
            library = null;
            Library.release();
        }
    }

    private void tick(Library shared) {
        long limit = shared.tidegate.limit(Library.MONITOR);
        Pace pace = shared.pacing.tick(load.read(sensor, limit));
        if (pace != null && pace.limit != limit) {
            shared.followSoon();
        }
        sensor.follow(shared.tidegate, Library.MONITOR);
    }

    private static long interval() {
        String given = System.getProperty(INTERVAL_PROPERTY, Long.toString(DEFAULT_INTERVAL_MS));
        if (given.matches("[0-9]{1,9}") && Long.parseLong(given) >= MIN_INTERVAL_MS) {
            return Long.parseLong(given);
        }
        Library.LOG.error("tidegate: {} must be a whole number, at least {}; using {}",
            INTERVAL_PROPERTY, MIN_INTERVAL_MS, DEFAULT_INTERVAL_MS);
        return DEFAULT_INTERVAL_MS;
    }
}
