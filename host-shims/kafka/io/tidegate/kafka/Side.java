package io.tidegate.kafka;

import org.apache.kafka.clients.admin.PartitionReassignment;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartitionInfo;

/** Kafka throttles the sender and the receiver of a copy apart. */
enum Side {
    LEADER("leader"),
    FOLLOWER("follower");

    final String rateKey;
    final String listKey;

    Side(String name) {
        rateKey = name + ".replication.throttled.rate";
        listKey = name + ".replication.throttled.replicas";
    }

    /** Whether this broker's side of a move can be throttled with no harm to other replication. */
    boolean throttles(int broker, PartitionReassignment move, TopicPartitionInfo partition) {
        boolean isInSync = isInSync(broker, partition);
        if (this == FOLLOWER) {
            // Once in the ISR, a replica that is held back holds back the producers.
            return move.addingReplicas().contains(broker) && !isInSync;
        }
        // A leader throttles all that are out of sync, so also an old replica that is catching up.
        return isInSync && partition.replicas().stream().noneMatch(replica -> !replica.isEmpty()
            && !isInSync(replica.id(), partition) && !move.addingReplicas().contains(replica.id()));
    }

    private static boolean isInSync(int broker, TopicPartitionInfo partition) {
        return partition.isr().stream().mapToInt(Node::id).anyMatch(id -> id == broker);
    }
}
