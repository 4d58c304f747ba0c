package io.tidegate.pulsar;

import java.util.List;
import org.apache.pulsar.common.api.proto.BaseCommand;
import org.apache.pulsar.common.api.proto.CommandNewTxn;
import org.apache.pulsar.common.api.proto.CommandProducer;
import org.apache.pulsar.common.api.proto.CommandScalableTopicSubscribe;
import org.apache.pulsar.common.api.proto.CommandSubscribe;
import org.apache.pulsar.common.api.proto.KeyValue;
import org.apache.pulsar.common.naming.TopicDomain;
import org.apache.pulsar.common.naming.TopicName;
import org.apache.pulsar.common.scalable.ScalableTopicConstants;

/**
 * Something new that a client asks for.
 *
 * @param topic null for a transaction
 * @param subject the id of the producer, the consumer or the coordinator
 * @param timeoutMs after which a transaction is aborted
 */
record Request(Command command, boolean isScalable, TopicName topic, long requestId, long subject, long timeoutMs) {
    enum Command {
        TRANSACTION("transaction"),
        PRODUCER("producer"),
        SUBSCRIPTION("subscription"),
        /** A v5 stream consumer asks for its share of a topic's segments, and then subscribes to each. */
        STREAM("subscription"),
        MIGRATION("migration");

        /** What rules call it. */
        final String attribute;

        Command(String attribute) {
            this.attribute = attribute;
        }
    }

    private static final String COMPACTOR = "__compaction";

    /** Null if the command asks for nothing new, or is the compactor's. */
    static Request of(BaseCommand command) {
        switch (command.getType()) {
            case NEW_TXN:
                CommandNewTxn transaction = command.getNewTxn();
                return new Request(Command.TRANSACTION, transaction.isScalable(), null,
                    transaction.getRequestId(), transaction.getTcId(), transaction.getTxnTtlMillis());
            case PRODUCER:
                CommandProducer producer = command.getProducer();
                return onTopic(Command.PRODUCER, producer.getTopic(), producer.getMetadatasList(),
                    producer.getRequestId(), producer.getProducerId());
            case SUBSCRIBE:
                CommandSubscribe consumer = command.getSubscribe();
                return consumer.getSubscription().equals(COMPACTOR) ? null
                    : onTopic(Command.SUBSCRIPTION, consumer.getTopic(), consumer.getMetadatasList(),
                        consumer.getRequestId(), consumer.getConsumerId());
            case SCALABLE_TOPIC_SUBSCRIBE:
                CommandScalableTopicSubscribe stream = command.getScalableTopicSubscribe();
                return new Request(Command.STREAM, true, TopicName.get(stream.getTopic()),
                    stream.getRequestId(), stream.getConsumerId(), 0);
            default:
                return null;
        }
    }

    static Request migration(TopicName topic) {
        return new Request(Command.MIGRATION, true, topic, 0, 0, 0);
    }

    boolean isLegacyTransaction() {
        return command == Command.TRANSACTION && !isScalable;
    }

    /** The v5 client marks what it opens on a regular topic, which then survives a migration. */
    private static Request onTopic(
            Command command, String name, List<KeyValue> metadata, long requestId, long subject) {
        TopicName topic = TopicName.get(name);
        boolean isScalable = topic.getDomain() == TopicDomain.segment || topic.getDomain() == TopicDomain.topic
            || metadata.stream().anyMatch(pair -> pair.getKey().equals(ScalableTopicConstants.V5_MANAGED_METADATA_KEY));
        return new Request(command, isScalable, topic, requestId, subject, 0);
    }
}
