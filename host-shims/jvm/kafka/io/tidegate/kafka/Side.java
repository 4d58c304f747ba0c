package io.tidegate.kafka;

/** Kafka throttles the sender and the receiver of a copy apart. */
enum Side {
    LEADER("leader"),
    FOLLOWER("follower");

    final String word;
    final String rateKey;
    final String listKey;

    Side(String word) {
        this.word = word;
        rateKey = word + ".replication.throttled.rate";
        listKey = word + ".replication.throttled.replicas";
    }

    /** Whether this broker's side of a move can be throttled with no harm to other replication. */
    boolean throttles(int broker, Move move) {
        if (this == FOLLOWER) {
            // Once in the ISR, a replica that is held back holds back the producers.
            return move.isCopyingTo(broker);
        }
        // A leader throttles all that are out of sync, so also an old replica that is catching up.
        return move.inSync().contains(broker) && !move.isOldReplicaCatchingUp();
    }
}
