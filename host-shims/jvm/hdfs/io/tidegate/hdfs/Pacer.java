package io.tidegate.hdfs;

import static org.apache.hadoop.metrics2.lib.Interns.info;

import io.tidegate.Log;
import io.tidegate.Pace;
import io.tidegate.Pacing;
import io.tidegate.Readings;
import io.tidegate.Sample;
import java.util.OptionalInt;
import org.apache.hadoop.hdfs.server.blockmanagement.BlockManager;
import org.apache.hadoop.hdfs.server.blockmanagement.TidegateBlocks;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.MetricsCollector;
import org.apache.hadoop.metrics2.MetricsRecordBuilder;
import org.apache.hadoop.metrics2.MetricsSource;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns the NameNode's readings into a pending limit, and publishes the metrics. */
public final class Pacer implements MetricsSource {
    private static final Logger LOG = LoggerFactory.getLogger(Pacer.class);

    private final Pacing pacing;
    /** Null without the native library. */
    private final RpcLoad load;
    private final BlockManager blocks;
    private final Progress progress;
    private volatile int ceiling;
    private volatile int applied;
    private volatile boolean isPacing;
    private String lastNotice;

    Pacer(Pacing pacing, boolean hasLibrary, NameNode nameNode, int stockLimit) {
        this.pacing = pacing;
        load = hasLibrary ? new RpcLoad(nameNode) : null;
        blocks = nameNode.getNamesystem().getBlockManager();
        progress = new Progress(blocks, new Slices(nameNode.getConf()).count);
        apply(pacing.pace(), stockLimit);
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

    /** Gives the limit for one slice. With none, Hadoop runs as it would alone. */
    public OptionalInt tick(int stockLimit) {
        // The NameNode that was active may have left a pause a moment ago.
        pacing.sync();
        Readings readings = load == null ? null : readings();
        // A standby is calm since it has no clients, which says nothing of the limit that it can bear.
        boolean ticks = readings != null && blocks.isPopulatingReplQueues();
        Pace pace = ticks ? pacing.tick(readings) : pacing.pace();
        apply(pace, stockLimit);
        return pace == null ? OptionalInt.empty() : OptionalInt.of(applied);
    }

    /** It may be asked under the NameNode's lock. */
    public boolean mayLimit() {
        return pacing.mayLimit();
    }

    public void noteReleased(int released) {
        progress.noteReleased(released);
    }

    private void apply(Pace pace, int stockLimit) {
        boolean isGuarded = TidegateBlocks.guardsQueueOf(blocks);
        String notice = null;
        if (pace == null) {
            notice = pacing.whyNoMonitor().map(why -> "the stock limit applies: " + why).orElse(null);
        } else if (!isGuarded) {
            notice = "after a restart or failover, this NameNode copies leaving nodes' blocks unpaced";
        } else if (pace.limit > stockLimit) {
            notice = "dfs.namenode.decommission.backoff.monitor.pending.limit caps the limit at "
                + stockLimit;
        }
        if (notice != null && !notice.equals(lastNotice)) {
            LOG.warn("{}", notice);
        }
        lastNotice = notice;
        pacing.setNote(notice);
        isPacing = pace != null && !pace.isHeld() && isGuarded;
        ceiling = stockLimit;
        applied = pace == null ? stockLimit : (int) Math.min(pace.limit, stockLimit);
    }

    private Readings readings() {
        Readings readings = load.read();
        progress.read(readings, applied);
        return readings;
    }

    @Override
    public void getMetrics(MetricsCollector collector, boolean all) {
        MetricsRecordBuilder record = collector.addRecord("Tidegate").setContext("dfs")
            .addGauge(info("tidegate_hdfs_pending_limit", "The limit in force"), applied)
            .addGauge(info("tidegate_hdfs_ceiling", "Hadoop's own pending limit"), ceiling)
            .addGauge(info("tidegate_hdfs_pacing", "1 while the monitor gives the limit"),
                isPacing ? 1 : 0)
            .addGauge(info("tidegate_hdfs_deferred_blocks", "Blocks kept out of the queue of copies"),
                TidegateBlocks.deferred(blocks));
        for (Sample sample : pacing.samples()) {
            if (sample.isCounter) {
                record.addCounter(info(sample.flatName(), sample.help), (long) sample.value);
            } else {
                record.addGauge(info(sample.flatName(), sample.help), sample.value);
            }
        }
    }
}
