import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.SubscriptionType;

/** Producers and consumers in bulk, for traffic.py. It answers each line of words with a line. */
public final class Traffic {
    private final Map<String, PulsarClient> clients = new HashMap<>();
    private final Map<String, TrafficSink> sinks = new HashMap<>();
    private final Map<String, TrafficLoad> loads = new HashMap<>();

    private Traffic() {}

    public static void main(String[] arguments) throws IOException {
        Traffic traffic = new Traffic();
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            try {
                System.out.println("ok " + traffic.serve(line.split(" ")));
            } catch (Exception failure) {
                System.out.println("error " + failure.toString().replace('\n', ' '));
            }
        }
        System.exit(0);
    }

    /** The first word is the op, and the second is the broker's URL or a name. */
    private Object serve(String[] words) throws Exception {
        String name = words[1];
        switch (words[0]) {
            case "fill" -> fill(client(name), words[2], number(words[3]), number(words[4]), number(words[5]));
            case "subscribe" -> sinks.put(name, new TrafficSink(client(words[2]), words[3], words[4],
                SubscriptionType.valueOf(words[5]), number(words[6])));
            case "received" -> {
                return sinks.get(name).received();
            }
            case "close" -> sinks.remove(name).close();
            case "produce" -> loads.put(name, new TrafficLoad(client(words[2]), words[3], words[4], number(words[5])));
            case "send" -> loads.get(name).sendOne();
            case "load" -> {
                return loads.get(name).run(
                    Double.parseDouble(words[2]), Double.parseDouble(words[3]), Double.parseDouble(words[4]));
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
        return "";
    }

    private PulsarClient client(String url) throws PulsarClientException {
        if (!clients.containsKey(url)) {
            clients.put(url, PulsarClient.builder().serviceUrl(url).ioThreads(1).listenerThreads(1)
                .maxBackoffInterval(1, TimeUnit.SECONDS).build());
        }
        return clients.get(url);
    }

    /** Each message starts with its number. A batch's messages have one key, as Key_Shared needs. */
    private static void fill(PulsarClient client, String topic, int count, int batch, int bytes) throws Exception {
        try (Producer<byte[]> producer = client.newProducer().topic(topic).blockIfQueueFull(true)
                .maxPendingMessages(2000).sendTimeout(0, TimeUnit.SECONDS).enableBatching(batch > 1)
                .batchingMaxMessages(batch).batchingMaxPublishDelay(1, TimeUnit.MINUTES).create()) {
            List<CompletableFuture<MessageId>> receipts = new ArrayList<>();
            for (int index = 0; index < count; index++) {
                receipts.add(producer.newMessage().key(Integer.toString(index / batch))
                    .value(ByteBuffer.allocate(bytes).putInt(index).array()).sendAsync());
            }
            producer.flush();
            receipts.forEach(CompletableFuture::join);
        }
    }

    private static int number(String word) {
        return Integer.parseInt(word);
    }
}
