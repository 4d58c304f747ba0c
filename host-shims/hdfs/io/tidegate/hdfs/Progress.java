package io.tidegate.hdfs;

import io.tidegate.Readings;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hdfs.server.blockmanagement.DatanodeDescriptor;
import org.apache.hadoop.hdfs.server.blockmanagement.DatanodeManager;

/** How many blocks the leaving nodes have shed since the last run, and how many they still hold. */
final class Progress {
    private final DatanodeManager nodes;
    private Map<DatanodeDescriptor, Integer> before = new HashMap<>();

    Progress(DatanodeManager nodes) {
        this.nodes = nodes;
    }

    void read(Readings readings) {
        List<DatanodeDescriptor> leaving = new ArrayList<>(nodes.getDecommissioningNodes());
        leaving.addAll(nodes.getEnteringMaintenanceNodes());
        Map<DatanodeDescriptor, Integer> now = new HashMap<>();
        readings.used = 0;
        readings.remaining = 0;
        for (DatanodeDescriptor node : leaving) {
            int blocks = node.getLeavingServiceStatus().getUnderReplicatedBlocks();
            now.put(node, blocks);
            readings.used += Math.max(0, before.getOrDefault(node, 0) - blocks);
            readings.remaining += blocks;
        }
        // The stock monitor counts a node only once it has blocks pending: until then it reads 0.
        if (!leaving.isEmpty() && readings.remaining == 0) {
            readings.remaining = Double.NaN;
        }
        // Blocks that cannot be copied may fill the limit. Taken as idle, it would never be raised.
        if (readings.used == 0 && readings.remaining > 0) {
            readings.used = Double.NaN;
        }
        before = now;
    }
}
