package io.tidegate.kafka;

import io.tidegate.Pace;
import io.tidegate.Sensor;
import io.tidegate.Tidegate;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.apache.kafka.common.metrics.KafkaMetric;
import org.apache.kafka.common.metrics.MetricsReporter;

/** For `metric.reporters`: ticks the monitor, and runs the pacer. Kafka holds locks in these calls. */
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
    private Pacer pacer;
    private Object reloadValue;

    @Override
    public synchronized void configure(Map<String, ?> settings) {
        // Controller-only nodes load reporters too, and so do the broker's own clients.
        if (!String.valueOf(settings.get("process.roles")).contains("broker") || library != null) {
            return;
        }
        int broker = Integer.parseInt(String.valueOf(settings.get("node.id")).trim());
        long interval = interval();
        library = Library.acquire();
        reloadValue = settings.get(RELOAD_KEY);
        var tidegate = library.tidegate;
        pacer = new Pacer(tidegate, broker, new AdminLogin(settings), Math.min(interval, MAX_POLL_MS));
        pacer.start();
        if (tidegate.problem() == null) {
            sensor = new Sensor(Load.HANDLERS, load::look);
            sensor.start(interval, () -> tick(tidegate), library::log);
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
            pacer.stop();
            library = null;
            Library.release();
        }
    }

    private void tick(Tidegate tidegate) {
        long limit = tidegate.limit(Library.MONITOR);
        Pace pace = tidegate.tick(Library.MONITOR, load.read(sensor, limit));
        if (pace != null && pace.limit != limit) {
            pacer.wake();
        }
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
