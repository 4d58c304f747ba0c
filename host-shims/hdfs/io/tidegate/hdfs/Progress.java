package io.tidegate.hdfs;

import io.tidegate.Readings;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hdfs.server.blockmanagement.BlockManager;
import org.apache.hadoop.hdfs.server.blockmanagement.DatanodeDescriptor;
import org.apache.hadoop.hdfs.server.blockmanagement.DatanodeManager;
import org.apache.hadoop.hdfs.server.blockmanagement.TidegateMonitor;

/**
 * How much of the last run's limit was used, and how many blocks the leaving nodes still hold. The
 * nodes' own counts are a run old, so the first comes from the NameNode's queues of copies.
 */
final class Progress {
    private final BlockManager blocks;
    private int limit;
    private int outstandingAfterRun;

    Progress(BlockManager blocks) {
        this.blocks = blocks;
    }

    void afterRun(int limitOfRun) {
        limit = limitOfRun;
        outstandingAfterRun = outstanding();
    }

    void read(Readings readings) {
        DatanodeManager nodes = blocks.getDatanodeManager();
        List<DatanodeDescriptor> leaving = new ArrayList<>(nodes.getDecommissioningNodes());
        leaving.addAll(nodes.getEnteringMaintenanceNodes());
        long held = leaving.stream()
            .mapToLong(node -> node.getLeavingServiceStatus().getUnderReplicatedBlocks()).sum();
        // The stock monitor counts a node only once it has blocks pending: until then it reads 0.
        readings.remaining = held == 0 && !leaving.isEmpty() ? Double.NaN : held;
        readings.used = leaving.isEmpty() ? 0 : Math.min(used(), limit);
    }

    /**
     * While copies are under way, a higher limit would only lengthen their queue. Blocks that wait
     * with none under way cannot be copied, and take up the limit as much as those that were.
     */
    private int used() {
        return TidegateMonitor.blocksBeingCopied(blocks) == 0
            ? outstandingAfterRun : Math.max(0, outstandingAfterRun - outstanding());
    }

    private int outstanding() {
        return TidegateMonitor.blocksAwaitingCopy(blocks) + TidegateMonitor.blocksBeingCopied(blocks);
    }
}
