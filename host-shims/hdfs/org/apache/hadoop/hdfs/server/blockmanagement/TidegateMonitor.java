package org.apache.hadoop.hdfs.server.blockmanagement;

import io.tidegate.hdfs.NameNodePlugin;
import io.tidegate.hdfs.Pacer;
import java.util.OptionalInt;
import org.apache.hadoop.hdfs.server.namenode.Namesystem;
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
    /** Until the plugin has started, there may be a pause that it has yet to read. */
    private OptionalInt limit = OptionalInt.of(0);

    /** The public counts of these two queues are updated only every few seconds. */
    public static int blocksAwaitingCopy(BlockManager blocks) {
        return blocks.neededReconstruction.size();
    }

    public static int blocksBeingCopied(BlockManager blocks) {
        return blocks.pendingReconstruction.size();
    }

    public static boolean guardsQueueOf(BlockManager blocks) {
        return blocks.neededReconstruction instanceof TidegateQueue;
    }

    public static int blocksDeferred(BlockManager blocks) {
        return guardsQueueOf(blocks) ? ((TidegateQueue) blocks.neededReconstruction).deferredCount() : 0;
    }

    @Override
    protected void processConf() {
        super.processConf();
        stockLimit = super.getPendingRepLimit();
        hasPlugin = NameNodePlugin.isListedIn(conf);
        if (!hasPlugin) {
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

    @Override
    public void run() {
        Pacer pacer = NameNodePlugin.pacerOf(namesystem);
        try {
            if (pacer != null) {
                limit = pacer.tick(stockLimit);
            } else if (hasPlugin) {
                LOG.warn("tidegate's plugin is not running, so the limit stays as it was");
            } else {
                limit = OptionalInt.empty();
            }
            queue.follow(limit);
        } catch (Throwable failure) {
            // Anything that escaped would cancel this task, and no node would ever leave.
            LOG.error("tidegate failed, so this run has the last one's limit", failure);
        }
        // A standby copies nothing, but would queue all its pending blocks on taking over. It needs
        // one, or it would never find that a node has left.
        boolean isStandingBy = limit.isPresent() && !blockManager.isPopulatingReplQueues();
        // Only -reconfig refuses 0. With it the stock monitor schedules nothing more.
        super.setPendingRepLimit(isStandingBy ? 1 : limit.orElse(stockLimit));
        queue.runAsMonitor(super::run);
        if (pacer != null) {
            pacer.afterRun();
        }
    }

    private boolean mayLimit() {
        Pacer pacer = NameNodePlugin.pacerOf(namesystem);
        return pacer == null || pacer.mayLimit();
    }
}
