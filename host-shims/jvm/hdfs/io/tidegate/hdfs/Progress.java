package io.tidegate.hdfs;

import io.tidegate.Readings;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.hdfs.server.blockmanagement.BlockManager;
import org.apache.hadoop.hdfs.server.blockmanagement.DatanodeDescriptor;
import org.apache.hadoop.hdfs.server.blockmanagement.TidegateBlocks;

/**
 * How many blocks were copied in the last interval, and how many the leaving nodes still hold. The
 * nodes' own counts are a run old, so the first comes from the NameNode's queues of copies.
 */
final class Progress {
    private final BlockManager blocks;
    /** In each of the last interval's slices. */
    private final int[] copied;
    private int slice;
    /** What would be outstanding now, had none been copied in this slice. */
    private int handled;

    Progress(BlockManager blocks, int slices) {
        this.blocks = blocks;
        copied = new int[slices];
    }

    void noteReleased(int released) {
        handled += released;
    }

    /** Ends a slice. */
    void read(Readings readings, int limit) {
        List<DatanodeDescriptor> leaving = TidegateBlocks.leavingNodes(blocks);
        long held = leaving.stream()
            .mapToLong(node -> node.getLeavingServiceStatus().getUnderReplicatedBlocks()).sum();
        // The stock monitor counts a node only once it has blocks pending: until then it reads 0.
        readings.remaining = held == 0 && !leaving.isEmpty() ? Double.NaN : held;

        int outstanding = TidegateBlocks.outstanding(blocks);
        slice = (slice + 1) % copied.length;
        copied[slice] = Math.max(handled - outstanding, 0);
        handled = outstanding;
        // While copies are under way, a higher limit would only lengthen their queue. Blocks that wait
        // with none under way cannot be copied, and take up the limit as much as those that were.
        int stuck = TidegateBlocks.beingCopied(blocks) == 0 ? outstanding : 0;
        readings.used = leaving.isEmpty() ? 0 : Math.min(Arrays.stream(copied).sum() + stuck, limit);
    }
}
