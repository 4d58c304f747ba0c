package io.tidegate.kafka;

import io.tidegate.Bean;
import io.tidegate.Job;
import io.tidegate.Log;
import io.tidegate.Pace;
import io.tidegate.Pacing;
import io.tidegate.RecordFile;
import io.tidegate.Sample;
import io.tidegate.Tidegate;
import io.tidegate.Timers;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The broker's one tidegate, which the reporter and the selector share in whichever order. */
final class Library implements Job {
    static final Logger LOG = LoggerFactory.getLogger("io.tidegate");
    static final String MONITOR = "reassignment";
    static final String ROUTER = "fetch";

    /** Not a broker setting: whoever may alter those could then load native code. */
    private static final String CONFIG_PROPERTY = "tidegate.config";
    private static final String DEFAULT_CONFIG = "/etc/tidegate/kafka.conf";
    /** Kafka passes over a stray file among its logs, but refuses a stray folder. */
    private static final String RECORD_FILE = "tidegate.limit";
    private static final String NO_REPORTER =
        "nothing is throttled, since metric.reporters lacks io.tidegate.kafka.Reporter";
    private static final long DEFAULT_BYTES_PER_SECOND = 50 << 20;
    private static final long REFRESH_MS = 250;

    private static Library shared;
    private static int users;

    final Tidegate tidegate;
    final Pacing pacing;
    /** For work that never waits for the network. */
    private final ScheduledExecutorService timer =
        Executors.newSingleThreadScheduledExecutor(work -> Timers.daemon("tidegate-timer", work));
    private final Bean bean;
    private volatile Supplier<String> follower;
    private volatile String lastLine;
    private volatile boolean isReloadingForKafka;

    private Library(BrokerSettings settings) {
        String path = System.getProperty(CONFIG_PROPERTY, DEFAULT_CONFIG);
        tidegate = Tidegate.open(path, DEFAULT_BYTES_PER_SECOND, this::log);
        var record = new RecordFile(settings.metadataFolder().resolve(RECORD_FILE));
        pacing = new Pacing(tidegate, MONITOR, record, this::log);
        pacing.setJob(this);
        setFollower(null);
        bean = Bean.register(pacing, this::log);
        timer.scheduleWithFixedDelay(surviving(() -> {
            pacing.refresh();
            follow();
        }), REFRESH_MS, REFRESH_MS, TimeUnit.MILLISECONDS);
    }

    static synchronized Library acquire(BrokerSettings settings) {
        if (shared == null) {
            shared = new Library(settings);
        }
        users++;
        return shared;
    }

    static synchronized void release() {
        if (--users == 0) {
            shared.timer.shutdown();
            shared.bean.close();
            shared.tidegate.close();
            shared = null;
        }
    }

    /** What carries out {@link #follow}. Null while there is no reporter. */
    void setFollower(Supplier<String> follower) {
        this.follower = follower;
        pacing.setNote(follower == null ? NO_REPORTER : null);
    }

    @Override
    public String follow() {
        Supplier<String> current = follower;
        return current == null ? NO_REPORTER : current.get();
    }

    void followSoon() {
        timer.execute(surviving(this::follow));
    }

    @Override
    public List<Sample> samples() {
        Pace pace = pacing.pace();
        return List.of(new Sample("tidegate_kafka_pacing", "1 if the monitor's limit governs this broker's moves",
            follow() == null && pace != null && !pace.isHeld()));
    }

    private Runnable surviving(Runnable work) {
        return Timers.surviving(work, this::log);
    }

    /** Kafka also asks at each start, when it replays its settings, so a refusal may be an old one. */
    void reloadSoon() {
        timer.execute(surviving(() -> {
            isReloadingForKafka = true;
            try {
                pacing.reload();
            } finally {
                isReloadingForKafka = false;
            }
        }));
    }

    void log(Log.Level level, String line) {
        if (isReloadingForKafka && level == Log.Level.ERROR && line.equals(lastLine)) {
            LOG.info("tidegate: the file is still refused, for the same reason");
            return;
        }
        // A warning that the job is held can come between two refusals.
        lastLine = level == Log.Level.WARNING ? lastLine : line;
        switch (level) {
            case ERROR -> LOG.error("tidegate: {}", line);
            case WARNING -> LOG.warn("tidegate: {}", line);
            default -> LOG.info("tidegate: {}", line);
        }
    }
}
