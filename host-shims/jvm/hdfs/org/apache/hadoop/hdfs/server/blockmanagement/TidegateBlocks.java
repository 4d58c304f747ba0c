package org.apache.hadoop.hdfs.server.blockmanagement;

import java.util.ArrayList;
import java.util.List;

/** Reads the block manager. It is in Hadoop's package because the queues are private to that. */
public final class TidegateBlocks {
    private TidegateBlocks() {}

    /** The public counts of these two queues are updated only every few seconds. */
    public static int outstanding(BlockManager blocks) {
        return blocks.neededReconstruction.size() + beingCopied(blocks);
    }

    public static int beingCopied(BlockManager blocks) {
        return blocks.pendingReconstruction.size();
    }

    public static List<DatanodeDescriptor> leavingNodes(BlockManager blocks) {
        DatanodeManager nodes = blocks.getDatanodeManager();
        List<DatanodeDescriptor> leaving = new ArrayList<>(nodes.getDecommissioningNodes());
        leaving.addAll(nodes.getEnteringMaintenanceNodes());
        return leaving;
    }

    public static boolean guardsQueueOf(BlockManager blocks) {
        return blocks.neededReconstruction instanceof TidegateQueue;
    }

    public static int deferred(BlockManager blocks) {
        return guardsQueueOf(blocks) ? ((TidegateQueue) blocks.neededReconstruction).deferredCount() : 0;
    }
}
