package io.tidegate.pulsar;

import io.tidegate.Bean;
import io.tidegate.Log;
import io.tidegate.Pacing;
import io.tidegate.RecordFile;
import io.tidegate.Tidegate;
import io.tidegate.Timers;
import java.nio.file.Path;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The broker's tidegate, with its controls and the timer that follows the file. */
final class Library implements AutoCloseable {
    static final String MONITOR = "dispatch";

    private static final Logger LOG = LoggerFactory.getLogger("io.tidegate");
    /** Not broker settings: whoever may alter those could then load native code. */
    private static final String CONFIG = System.getProperty("tidegate.config", "/etc/tidegate/pulsar.conf");
    private static final String RECORDS = System.getProperty("tidegate.records.dir", "");
    private static final long REFRESH_MS = 250;

    final Tidegate tidegate;
    final Pacing pacing;
    private final ScheduledExecutorService timer =
        Executors.newSingleThreadScheduledExecutor(work -> Timers.daemon("tidegate-timer", work));
    private final Bean bean;

    /** Given a problem, it reads no file, so that no status or metric shows rules that do not hold. */
    Library(String problem) {
        tidegate = problem != null ? Tidegate.unusable(problem, Library::log)
            : Tidegate.open(CONFIG, 0, Tidegate.Group.PULSAR, Library::log);
        pacing = new Pacing(tidegate, MONITOR, record("tidegate.limit"), Library::log);
        bean = Bean.register(pacing, Library::log);
        repeat(pacing::refresh);
    }

    static RecordFile record(String name) {
        return new RecordFile(Path.of(RECORDS, name));
    }

    /** Runs it after each look at the file. It may wait for the disk, but not for the network. */
    void repeat(Runnable work) {
        timer.scheduleWithFixedDelay(Timers.surviving(work, Library::log),
            REFRESH_MS, REFRESH_MS, TimeUnit.MILLISECONDS);
    }

    @Override
    public void close() {
        timer.shutdown();
        bean.close();
        tidegate.close();
    }

    static void log(Log.Level level, String line) {
        switch (level) {
            case ERROR -> LOG.error("tidegate: {}", line);
            case WARNING -> LOG.warn("tidegate: {}", line);
            default -> LOG.info("tidegate: {}", line);
        }
    }
}
