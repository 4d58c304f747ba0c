package io.tidegate.kafka;

import java.util.Arrays;
import java.util.List;
import org.apache.kafka.clients.admin.PartitionReassignment;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.image.ClusterImage;
import org.apache.kafka.metadata.PartitionRegistration;

/** A partition that is being reassigned. The lists are of its replicas' brokers. */
record Move(List<Integer> live, List<Integer> inSync, List<Integer> adding) {
    static Move of(PartitionReassignment move, TopicPartitionInfo partition) {
        return new Move(partition.replicas().stream().filter(node -> !node.isEmpty()).map(Node::id).toList(),
            partition.isr().stream().map(Node::id).toList(), move.addingReplicas());
    }

    static Move of(PartitionRegistration partition, ClusterImage cluster) {
        var live = Arrays.stream(partition.replicas)
            .filter(id -> cluster.broker(id) != null && !cluster.broker(id).fenced());
        return new Move(live.boxed().toList(), Arrays.stream(partition.isr).boxed().toList(),
            Arrays.stream(partition.addingReplicas).boxed().toList());
    }

    boolean isCopyingTo(int broker) {
        return adding.contains(broker) && !inSync.contains(broker);
    }

    boolean isOldReplicaCatchingUp() {
        return live.stream().anyMatch(id -> !inSync.contains(id) && !adding.contains(id));
    }
}
