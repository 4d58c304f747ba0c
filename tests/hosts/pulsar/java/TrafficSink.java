import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.SubscriptionType;

/** A consumer that starts at the topic's first message, and counts what it gets. */
final class TrafficSink {
    private final AtomicLong received = new AtomicLong();
    private final Consumer<byte[]> consumer;
    private final int lap;
    private volatile boolean isClosed;

    /** With a `lap` above 0 it acknowledges nothing, and starts again after that many messages. */
    TrafficSink(PulsarClient client, String topic, String subscription, SubscriptionType type, int lap)
            throws PulsarClientException {
        this.lap = lap;
        consumer = client.newConsumer().topic(topic).subscriptionName(subscription).subscriptionType(type)
            .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).subscribe();
        Thread.ofPlatform().daemon().start(this::drain);
    }

    long received() {
        return received.get();
    }

    void close() throws PulsarClientException {
        isClosed = true;
        consumer.close();
    }

    private void drain() {
        try {
            while (true) {
                Message<byte[]> message = consumer.receive();
                received.incrementAndGet();
                if (lap == 0) {
                    consumer.acknowledgeAsync(message);
                } else if (ByteBuffer.wrap(message.getData()).getInt() == lap - 1) {
                    consumer.redeliverUnacknowledgedMessages();
                }
            }
        } catch (PulsarClientException failure) {
            if (!isClosed) {
                System.err.println(consumer.getSubscription() + " ended: " + failure);
            }
        }
    }
}
