package io.tidegate.kafka;

import io.tidegate.Bean;
import io.tidegate.Log;
import io.tidegate.Pacing;
import io.tidegate.RecordFile;
import io.tidegate.Tidegate;
import io.tidegate.Timers;
import java.nio.file.Paths;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The broker's one tidegate, which the reporter and the selector share in whichever order. */
final class Library {
    static final Logger LOG = LoggerFactory.getLogger("io.tidegate");
    static final String MONITOR = "reassignment";
    static final String ROUTER = "fetch";

    /** Not a broker setting: whoever may alter those could then load native code. */
    private static final String CONFIG_PROPERTY = "tidegate.config";
    private static final String DEFAULT_CONFIG = "/etc/tidegate/kafka.conf";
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
    private volatile String lastLine;
    private volatile boolean isReloadingForKafka;

    private Library() {
        String path = System.getProperty(CONFIG_PROPERTY, DEFAULT_CONFIG);
        tidegate = Tidegate.open(path, DEFAULT_BYTES_PER_SECOND, this::log);
        pacing = new Pacing(tidegate, MONITOR, new RecordFile(Paths.get(path + ".limit")), this::log);
        bean = Bean.register(pacing, this::log);
        timer.scheduleWithFixedDelay(
            surviving(pacing::refresh), REFRESH_MS, REFRESH_MS, TimeUnit.MILLISECONDS);
    }

    static synchronized Library acquire() {
        if (shared == null) {
            shared = new Library();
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

    private Runnable surviving(Runnable work) {
        return Timers.surviving(work, this::log);
    }

    /** Kafka also asks at each start, when it replays its settings, so a refusal may be no news. */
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
        lastLine = line;
        switch (level) {
            case ERROR -> LOG.error("tidegate: {}", line);
            case WARNING -> LOG.warn("tidegate: {}", line);
            default -> LOG.info("tidegate: {}", line);
        }
    }
}
