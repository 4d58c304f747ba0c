package org.apache.hadoop.hdfs.server.blockmanagement;

import io.tidegate.hdfs.NameNodePlugin;
import io.tidegate.hdfs.Pacer;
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

    /** The public counts of these two queues are updated only every few seconds. */
    public static int blocksAwaitingCopy(BlockManager blocks) {
        return blocks.neededReconstruction.size();
    }

    public static int blocksBeingCopied(BlockManager blocks) {
        return blocks.pendingReconstruction.size();
    }

    @Override
    protected void processConf() {
        super.processConf();
        stockLimit = super.getPendingRepLimit();
        if (!NameNodePlugin.isListedIn(conf)) {
            LOG.error("tidegate paces nothing: add {} to dfs.namenode.plugins",
                NameNodePlugin.class.getName());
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
        int limit = stockLimit;
        Pacer pacer = NameNodePlugin.pacerOf(namesystem);
        try {
            if (pacer != null) {
                limit = pacer.tick(limit);
            }
        } catch (Throwable failure) {
            // Anything that escaped would cancel this task, and no node would ever leave.
            LOG.error("tidegate failed, so this run has the stock limit", failure);
        }
        // Only -reconfig refuses 0. With it the stock monitor schedules nothing more.
        super.setPendingRepLimit(limit);
        super.run();
        if (pacer != null) {
            pacer.afterRun();
        }
    }
}
