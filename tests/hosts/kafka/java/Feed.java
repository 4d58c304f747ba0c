import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Produces numbered records to one topic, and remembers which were acknowledged. */
final class Feed {
    private final String servers;
    private final String topic;
    private final KafkaProducer<byte[], byte[]> producer;
    private final int partitions;
    private final byte[] filler;
    private final BitSet acknowledged = new BitSet();
    private final List<String> failures = new ArrayList<>();
    private List<Double> latenciesMs = new ArrayList<>();
    private int next;
    private Thread sender;

    Feed(String servers, String topic, int recordBytes, int batchBytes) {
        this.servers = servers;
        this.topic = topic;
        producer = new KafkaProducer<>(Map.of("bootstrap.servers", servers, "linger.ms", "0",
            "batch.size", batchBytes), new ByteArraySerializer(), new ByteArraySerializer());
        partitions = producer.partitionsFor(topic).size();
        filler = new byte[recordBytes];
        new Random(1).nextBytes(filler);
    }

    void fill(int records) {
        for (int count = 0; count < records; count++) {
            send(System.nanoTime());
        }
        producer.flush();
    }

    /** Sends on a schedule, so that a slow broker cannot slow the load and hide its own delay. */
    void setRate(int perSecond) throws InterruptedException {
        if (sender != null) {
            Thread old = sender;
            synchronized (this) {
                sender = null;
            }
            old.join();
        }
        if (perSecond == 0) {
            producer.flush();
            return;
        }
        sender = new Thread(() -> {
            for (long due = System.nanoTime(); isSender(); due += 1_000_000_000 / perSecond) {
                LockSupport.parkNanos(due - System.nanoTime());
                send(Math.min(due, System.nanoTime()));
            }
        });
        sender.start();
    }

    synchronized Map<String, Object> counts() {
        return Map.of("acknowledged", acknowledged.cardinality(), "failures", List.copyOf(failures));
    }

    synchronized List<Double> takeLatencies() {
        var taken = latenciesMs;
        latenciesMs = new ArrayList<>();
        return taken;
    }

    /** Reads the whole topic. Says how many records it lacks, and which broker sent the most. */
    Map<String, Object> readBack(String clientId, String rack) {
        BitSet missing;
        synchronized (this) {
            missing = (BitSet) acknowledged.clone();
        }
        Map<String, Object> settings = Map.of("bootstrap.servers", servers, "client.id", clientId,
            "client.rack", rack, "auto.offset.reset", "earliest");
        try (var consumer =
                new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            var all = consumer.partitionsFor(topic).stream()
                .map(partition -> new TopicPartition(topic, partition.partition())).toList();
            consumer.assign(all);
            var ends = consumer.endOffsets(all);
            while (all.stream().anyMatch(each -> consumer.position(each) < ends.get(each))) {
                consumer.poll(Duration.ofMillis(100))
                    .forEach(record -> missing.clear(ByteBuffer.wrap(record.key()).getInt()));
            }
            String server = consumer.metrics().values().stream()
                .filter(metric -> metric.metricName().group().equals("consumer-node-metrics")
                    && metric.metricName().name().equals("incoming-byte-total"))
                .max((a, b) -> Double.compare((Double) a.metricValue(), (Double) b.metricValue()))
                .orElseThrow().metricName().tags().get("node-id");
            return Map.of("lost", missing.cardinality(),
                "server", Integer.parseInt(server.substring("node-".length())));
        }
    }

    private synchronized boolean isSender() {
        return sender == Thread.currentThread();
    }

    private void send(long due) {
        int number = next++;
        byte[] key = ByteBuffer.allocate(Integer.BYTES).putInt(number).array();
        producer.send(new ProducerRecord<>(topic, number % partitions, key, filler), (written, failure) -> {
            synchronized (this) {
                if (failure == null) {
                    acknowledged.set(number);
                    latenciesMs.add((System.nanoTime() - due) / 1e6);
                } else {
                    failures.add(failure.toString());
                }
            }
        });
    }
}
