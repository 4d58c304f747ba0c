package io.tidegate.pulsar;

import io.netty.buffer.ByteBuf;
import io.netty.channel.embedded.EmbeddedChannel;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.pulsar.PulsarVersion;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.broker.TransactionMetadataStoreService;
import org.apache.pulsar.broker.intercept.BrokerInterceptor;
import org.apache.pulsar.broker.namespace.NamespaceService;
import org.apache.pulsar.broker.service.BrokerService;
import org.apache.pulsar.broker.service.PulsarCommandSender;
import org.apache.pulsar.broker.service.ServerCnx;
import org.apache.pulsar.broker.transaction.coordinator.v5.TransactionCoordinatorV5;
import org.apache.pulsar.broker.transaction.metadata.TxnIds;
import org.apache.pulsar.broker.transaction.metadata.TxnMetadataStore;
import org.apache.pulsar.broker.transaction.metadata.TxnPaths;
import org.apache.pulsar.common.api.proto.BaseCommand;
import org.apache.pulsar.common.api.proto.CommandSubscribe;
import org.apache.pulsar.common.api.proto.ScalableConsumerType;
import org.apache.pulsar.common.api.proto.ServerError;
import org.apache.pulsar.common.naming.TopicName;
import org.apache.pulsar.common.policies.data.TransactionCoordinatorStats;
import org.apache.pulsar.common.protocol.Commands;
import org.apache.pulsar.common.protocol.FrameDecoderUtil;
import org.apache.pulsar.metadata.api.ScanConsumer;
import org.apache.pulsar.metadata.api.extended.MetadataStoreExtended;
import org.apache.pulsar.transaction.coordinator.TransactionMetadataStore;

/**
 * Checks, at the start, the parts of the broker that Pulsar does not promise to keep. The JVM would
 * otherwise find a change only at first use, on some client's connection.
 */
final class Internals {
    private interface ErrorSender {
        void send(PulsarCommandSender sender, long requestId, ServerError error, String text);
    }

    private interface TransactionErrorSender {
        void send(PulsarCommandSender sender, long requestId, long coordinator, ServerError error, String text);
    }

    private interface Lister {
        void list(TxnMetadataStore store, Long from, Long to, ScanConsumer consumer);
    }

    private Internals() {}

    /** An older broker calls methods that this interceptor lacks, and would fail every web request. */
    static void requirePulsar5() {
        if (Arrays.stream(BrokerInterceptor.class.getMethods())
                .flatMap(method -> Arrays.stream(method.getParameterTypes()))
                .anyMatch(type -> type.getName().startsWith("javax.servlet."))) {
            throw new IllegalStateException("tidegate needs Pulsar 5, not " + PulsarVersion.getVersion()
                + "; take it out of brokerInterceptors");
        }
    }

    /** Null, or why the shim cannot work in this broker. */
    static String mismatch() {
        try {
            linkConnections();
            linkCoordinators();
            tryFrames();
            return null;
        } catch (LinkageError | RuntimeException failure) {
            return "nothing is enforced, since the internals of Pulsar " + PulsarVersion.getVersion()
                + " are not as expected: " + failure;
        }
    }

    private static void linkConnections() {
        link(ServerCnx::ctx);
        link(ServerCnx::getPrincipal);
        link(ServerCnx::getClientVersion);
        link(ServerCnx::getCommandSender);
        Internals.<BrokerService, TopicName>linkWithArgument(BrokerService::isSystemTopic);
        linked((ErrorSender) PulsarCommandSender::sendErrorResponse);
        linked((ErrorSender) PulsarCommandSender::sendScalableTopicSubscribeError);
        link(BaseCommand::getScalableTopicUnsubscribe);
        linked((TransactionErrorSender) PulsarCommandSender::sendNewTxnErrorResponse);
    }

    private static void linkCoordinators() {
        link(PulsarService::getState);
        link(PulsarService::getTransactionMetadataStoreService);
        link(PulsarService::getTransactionCoordinatorV5);
        link(TransactionMetadataStoreService::getStores);
        link(TransactionMetadataStore::getCoordinatorStats);
        linkWithArgument(TransactionMetadataStoreService::handleTcClientConnect);
        linkWithArgument(NamespaceService::isServiceUnitOwnedAsync);
        Internals.<BrokerService, TopicName>linkWithArgument(BrokerService::fetchPartitionedTopicMetadataAsync);
        linkWithArgument(TransactionCoordinatorV5::isLeaderFor);
        link(TxnPaths::txnIdFromHeaderPath);
        link(TxnIds::fromKey);
        Internals.<MetadataStoreExtended>link(TxnMetadataStore::new);
        linked((Lister) TxnMetadataStore::listOpenByDeadlineRange);
        TransactionCoordinatorStats stats = new TransactionCoordinatorStats();
        linked(Arrays.asList(stats.state, stats.ongoingTxnSize, stats.leastSigBits));
    }

    /** Sends one of each request through the broker's own encoder and framing. */
    private static void tryFrames() {
        String topic = "persistent://tenant/namespace/topic";
        BaseCommand transaction = new BaseCommand().setType(BaseCommand.Type.NEW_TXN);
        transaction.setNewTxn().setRequestId(1).setScalable(true);
        BaseCommand producer = new BaseCommand().setType(BaseCommand.Type.PRODUCER);
        producer.setProducer().setRequestId(2).setProducerId(3).setTopic(topic);
        BaseCommand consumer = new BaseCommand().setType(BaseCommand.Type.SUBSCRIBE);
        consumer.setSubscribe().setRequestId(4).setConsumerId(5).setTopic(topic).setSubscription("name")
            .setSubType(CommandSubscribe.SubType.Shared);
        BaseCommand stream = new BaseCommand().setType(BaseCommand.Type.SCALABLE_TOPIC_SUBSCRIBE);
        stream.setScalableTopicSubscribe().setRequestId(6).setConsumerId(7).setTopic(topic).setSubscription("name")
            .setConsumerName("name").setConsumerType(ScalableConsumerType.STREAM);

        EmbeddedChannel channel = new EmbeddedChannel();
        FrameDecoderUtil.addFrameDecoder(channel.pipeline(), Commands.DEFAULT_MAX_MESSAGE_SIZE);
        for (BaseCommand command : List.of(transaction, producer, consumer, stream)) {
            channel.writeInbound(Commands.serializeWithSize(command));
            ByteBuf frame = channel.readInbound();
            boolean isRead = Frames.peekType(frame) == command.getType().getValue()
                && Request.of(command).equals(Request.of(Frames.parse(frame)));
            frame.release();
            if (!isRead) {
                throw new IllegalStateException("a " + command.getType() + " frame has another layout");
            }
        }
        channel.close();
    }

    /** Evaluating a method reference makes the JVM find that method, so these need do nothing. */
    private static void linked(Object reference) {}

    private static <T> void link(Consumer<T> reference) {}

    private static <T, U> void linkWithArgument(BiConsumer<T, U> reference) {}
}
