package io.tidegate.pulsar;

import io.netty.buffer.ByteBuf;
import io.tidegate.Tidegate;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import java.util.Map;
import org.apache.bookkeeper.mledger.Entry;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.broker.intercept.BrokerInterceptor;
import org.apache.pulsar.broker.service.Consumer;
import org.apache.pulsar.broker.service.Producer;
import org.apache.pulsar.broker.service.ServerCnx;
import org.apache.pulsar.broker.service.Subscription;
import org.apache.pulsar.broker.service.Topic.PublishContext;
import org.apache.pulsar.common.api.proto.BaseCommand;
import org.apache.pulsar.common.api.proto.MessageMetadata;
import org.apache.pulsar.common.intercept.InterceptException;

/** For `brokerInterceptors`: starts and stops tidegate with the broker, and passes on its events. */
public final class Interceptor implements BrokerInterceptor {
    private Library library;
    /** These are null if the broker's internals are not as expected. */
    private Admission admission;
    private Drain drain;
    private DispatchPacing dispatch;

    /** The broker calls this before it listens, and before most of its services exist. */
    @Override
    public void initialize(PulsarService pulsar) {
        Internals.requirePulsar5();
        String mismatch = Internals.mismatch();
        library = new Library(mismatch);
        Tidegate tidegate = library.tidegate;
        if (mismatch == null) {
            admission = new Admission(pulsar, library);
            drain = new Drain(tidegate, new LegacyCoordinators(pulsar), admission);
            dispatch = DispatchPacing.start(pulsar, library);
            library.pacing.setReport(new Status(pulsar, admission, drain));
        }
        pulsar.addPrometheusRawMetricsProvider(new Metrics(pulsar.getConfiguration().getClusterName(),
            library.pacing, () -> admission != null && admission.whyIdle() == null));
    }

    /** The client has authenticated, and this is its connection's own thread. */
    @Override
    public void onConnectionCreated(ServerCnx connection) {
        if (admission != null) {
            Filter.install(connection, admission);
        }
    }

    @Override
    public void onWebserviceRequest(ServletRequest request) throws InterceptException {
        if (admission != null) {
            Migration.check(request, admission);
        }
    }

    /** This is the connection's own thread, so the consumer has yet to ask for a message. */
    @Override
    public void consumerCreated(ServerCnx connection, Consumer consumer, Map<String, String> metadata) {
        if (dispatch != null) {
            dispatch.review(consumer.getSubscription());
        }
    }

    @Override
    public void beforeSendMessage(
            Subscription subscription, Entry entry, long[] ackSet, MessageMetadata metadata, Consumer consumer) {
        if (dispatch != null) {
            dispatch.noteSent(subscription, metadata == null ? 1 : Math.max(metadata.getNumMessagesInBatch(), 1));
        }
    }

    @Override
    public void onMessagePublish(Producer producer, ByteBuf message, PublishContext context) {
        if (dispatch != null) {
            dispatch.latency.noteBegun(producer);
        }
    }

    @Override
    public void messageProduced(
            ServerCnx connection, Producer producer, long beganNanos, long ledger, long entry, PublishContext context) {
        if (dispatch != null) {
            dispatch.latency.noteEnded(producer, beganNanos);
        }
    }

    /** This can neither hold a command nor see a transaction, so {@link Filter} does the work. */
    @Override
    public void onPulsarCommand(BaseCommand command, ServerCnx connection) {}

    @Override
    public void onConnectionClosed(ServerCnx connection) {}

    @Override
    public void onWebserviceResponse(ServletRequest request, ServletResponse response) {}

    @Override
    public void close() {
        if (dispatch != null) {
            dispatch.close();
        }
        if (drain != null) {
            drain.close();
        }
        if (library != null) {
            library.close();
        }
    }
}
