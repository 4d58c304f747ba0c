package io.tidegate.hdfs;

import static org.apache.hadoop.metrics2.lib.Interns.info;

import io.tidegate.Log;
import io.tidegate.Pace;
import io.tidegate.Readings;
import io.tidegate.Sample;
import io.tidegate.Tidegate;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.MetricsCollector;
import org.apache.hadoop.metrics2.MetricsRecordBuilder;
import org.apache.hadoop.metrics2.MetricsSource;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns the NameNode's readings into a pending limit, and publishes the metrics. */
public final class Pacer implements MetricsSource {
    static final String MONITOR = "decommission";
    private static final Logger LOG = LoggerFactory.getLogger(Pacer.class);

    private final Tidegate tidegate;
    /** Null without the native library. */
    private final RpcLoad load;
    private final Progress progress;
    private volatile int ceiling;
    private volatile int applied;
    private volatile boolean isPacing;
    private String lastNotice = "";

    Pacer(Tidegate tidegate, NameNode nameNode, int stockLimit) {
        this.tidegate = tidegate;
        load = tidegate.problem() == null ? new RpcLoad(nameNode) : null;
        progress = new Progress(nameNode.getNamesystem().getBlockManager());
        ceiling = stockLimit;
        applied = stockLimit;
    }

    void start(Log log) {
        if (load != null) {
            load.sensor.start(log);
        }
    }

    void stop() {
        if (load != null) {
            load.sensor.close();
        }
    }

    /** Gives the limit for one run of the monitor. */
    public int tick(int stockLimit) {
        Pace pace = load == null ? null : tidegate.tick(MONITOR, readings());
        String notice = "";
        if (pace == null) {
            notice = "the stock limit applies: " + (tidegate.problem() != null ? tidegate.problem()
                : "no accepted file has a monitor named \"" + MONITOR + "\"");
        }
        isPacing = pace != null && pace.isActive();
        if (isPacing && pace.limit > stockLimit) {
            notice = "dfs.namenode.decommission.backoff.monitor.pending.limit caps the limit at "
                + stockLimit;
        }
        if (!notice.isEmpty() && !notice.equals(lastNotice)) {
            LOG.warn("{}", notice);
        }
        lastNotice = notice;
        ceiling = stockLimit;
        applied = isPacing ? (int) Math.min(pace.limit, stockLimit) : stockLimit;
        return applied;
    }

    public void afterRun() {
        progress.afterRun(applied);
    }

    private Readings readings() {
        Readings readings = load.read();
        progress.read(readings);
        return readings;
    }

    @Override
    public void getMetrics(MetricsCollector collector, boolean all) {
        MetricsRecordBuilder record = collector.addRecord("Tidegate").setContext("dfs")
            .addGauge(info("tidegate_hdfs_pending_limit", "The limit of the last run"), applied)
            .addGauge(info("tidegate_hdfs_ceiling", "Hadoop's own pending limit"), ceiling)
            .addGauge(info("tidegate_hdfs_pacing", "1 while tidegate gives the limit"),
                isPacing ? 1 : 0);
        for (Sample sample : tidegate.samples()) {
            if (sample.isCounter) {
                record.addCounter(info(sample.flatName(), sample.help), (long) sample.value);
            } else {
                record.addGauge(info(sample.flatName(), sample.help), sample.value);
            }
        }
    }
}
