package org.apache.hadoop.hdfs.server.blockmanagement;

import io.tidegate.Timers;
import io.tidegate.hdfs.NameNodePlugin;
import io.tidegate.hdfs.Pacer;
import io.tidegate.hdfs.Slices;
import java.util.OptionalInt;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hdfs.server.namenode.Namesystem;
import org.apache.hadoop.util.Daemon;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The stock backoff monitor, with a pending limit that tidegate moves. It is in Hadoop's package
 * because the stock constructor is private to that.
 */
public final class TidegateMonitor extends DatanodeAdminBackoffMonitor {
    private static final Logger LOG = LoggerFactory.getLogger(TidegateMonitor.class);

    /** Hadoop's own setting: the ceiling, and the limit whenever tidegate gives none. */
    private volatile int stockLimit;
    private boolean hasPlugin;
    private TidegateQueue queue;
    private Slices slices;
    private ScheduledExecutorService timer;
    /** Until the plugin has started, there may be a pause that it has yet to read. */
    private OptionalInt limit = OptionalInt.of(0);

    @Override
    protected void processConf() {
        super.processConf();
        stockLimit = super.getPendingRepLimit();
        hasPlugin = NameNodePlugin.isListedIn(conf);
        slices = new Slices(conf);
        if (!hasPlugin) {
            limit = OptionalInt.empty();
            LOG.error("tidegate paces nothing: add {} to dfs.namenode.plugins",
                NameNodePlugin.class.getName());
        }
    }

    /** Hadoop calls it after setBlockManager, and before anything has been queued. */
    @Override
    public void setNameSystem(Namesystem system) {
        super.setNameSystem(system);
        queue = new TidegateQueue(blockManager, system, this::mayLimit);
        try {
            if (hasPlugin) {
                queue.install();
            }
        } catch (ReflectiveOperationException | RuntimeException failure) {
            LOG.error("tidegate cannot guard the queue of copies", failure);
        }
    }

    /** Called by `dfsadmin -reconfig`. */
    @Override
    public void setPendingRepLimit(int limit) {
        stockLimit = limit;
    }

    /** `dfsadmin -reconfig` records this as the setting, and later skips a value equal to it. */
    @Override
    public int getPendingRepLimit() {
        return stockLimit;
    }

    /** Hadoop's own runs go on beside the slices, to track nodes and to serve with no limit. */
    @Override
    public synchronized void run() {
        if (timer == null && hasPlugin) {
            timer = Executors.newSingleThreadScheduledExecutor(new Daemon.DaemonFactory());
            Runnable slice = Timers.surviving(this::runSlice, (level, line) -> LOG.error("{}", line));
            timer.scheduleWithFixedDelay(slice, slices.nanos(), slices.nanos(), TimeUnit.NANOSECONDS);
            slice.run();
        }
        if (hasPlugin && NameNodePlugin.pacerOf(namesystem) == null) {
            LOG.warn("tidegate's plugin is not running, so the limit stays as it was");
        }
        runStock();
    }

    private synchronized void runSlice() {
        Pacer pacer = NameNodePlugin.pacerOf(namesystem);
        try {
            if (!namesystem.isRunning()) {
                timer.shutdown();
            } else if (pacer != null) {
                limit = pacer.tick(stockLimit);
                queue.follow(limit);
            }
        } catch (Throwable failure) {
            // The slice must still release its blocks, or no node would ever leave.
            LOG.error("tidegate failed, so this slice has the last one's limit", failure);
        }
        boolean hasWork = blockManager.isPopulatingReplQueues()
            && !TidegateBlocks.leavingNodes(blockManager).isEmpty();
        slices.earn(hasWork ? limit.orElse(0) : 0);
        if (slices.due() > 0) {
            runStock();
        }
    }

    private void runStock() {
        int before = TidegateBlocks.outstanding(blockManager);
        // Only -reconfig refuses 0. With it the stock monitor schedules nothing more.
        super.setPendingRepLimit(pendingLimit(before));
        queue.runAsMonitor(super::run, slices.due());
        int released = Math.max(TidegateBlocks.outstanding(blockManager) - before, 0);
        slices.spend(released);
        Pacer pacer = NameNodePlugin.pacerOf(namesystem);
        if (pacer != null) {
            pacer.noteReleased(released);
        }
    }

    private int pendingLimit(int outstanding) {
        if (!limit.isPresent()) {
            return stockLimit;
        }
        // A standby copies nothing, but would queue all its pending blocks on taking over. It needs
        // one, or it would never find that a node has left.
        return blockManager.isPopulatingReplQueues()
            ? (int) Math.min((long) outstanding + slices.due(), limit.getAsInt()) : 1;
    }

    private boolean mayLimit() {
        Pacer pacer = NameNodePlugin.pacerOf(namesystem);
        return pacer == null || pacer.mayLimit();
    }
}
