import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;

/** A producer of small messages with no batches, so that each is one request to the broker. */
final class TrafficLoad {
    private static final byte[] MESSAGE = new byte[100];

    private final Producer<byte[]> producer;
    private final int window;

    /** Flat out, it keeps `window` messages under way. */
    TrafficLoad(PulsarClient client, String topic, String producerName, int window) throws PulsarClientException {
        this.window = window;
        producer = client.newProducer().topic(topic).producerName(producerName).enableBatching(false)
            .sendTimeout(0, TimeUnit.SECONDS).create();
    }

    /** It does not wait for the receipt. */
    void sendOne() {
        producer.sendAsync(MESSAGE);
    }

    /**
     * Gives how many were sent, and how many of those took over the bound. A rate above 0 is a
     * schedule, so that a slow broker cannot slow the load and hide its own delay.
     */
    String run(double seconds, double rate, double boundMs) {
        int places = rate > 0 ? Integer.MAX_VALUE : window;
        Semaphore room = new Semaphore(places);
        AtomicLong late = new AtomicLong();
        AtomicLong failed = new AtomicLong();
        long began = System.nanoTime();
        long sent = 0;
        for (;; sent++) {
            long due = rate > 0 ? began + (long) (sent * 1e9 / rate) : System.nanoTime();
            if (due - began >= seconds * 1e9) {
                break;
            }
            while (System.nanoTime() < due) {
                LockSupport.parkNanos(due - System.nanoTime());
            }
            room.acquireUninterruptibly();
            producer.sendAsync(MESSAGE).whenComplete((id, failure) -> {
                if (failure != null) {
                    failed.incrementAndGet();
                } else if (System.nanoTime() - due > boundMs * 1e6) {
                    late.incrementAndGet();
                }
                room.release();
            });
        }
        room.acquireUninterruptibly(places);
        if (failed.get() > 0) {
            throw new IllegalStateException(failed + " publishes failed");
        }
        return sent + " " + late;
    }
}
