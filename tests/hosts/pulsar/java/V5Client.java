import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.pulsar.client.api.v5.PulsarClient;
import org.apache.pulsar.client.api.v5.Transaction;
import org.apache.pulsar.client.api.v5.auth.AuthenticationFactory;
import org.apache.pulsar.client.api.v5.config.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.v5.config.TransactionPolicy;
import org.apache.pulsar.client.api.v5.schema.Schema;

/** Pulsar 5's new client, which asks for the scalable coordinator. */
public final class V5Client extends Driver {
    private final Map<String, PulsarClient> clients = new ConcurrentHashMap<>();
    private final Map<String, Transaction> transactions = new ConcurrentHashMap<>();

    public static void main(String[] arguments) throws IOException {
        new V5Client().serve();
    }

    @Override
    void connect(String client, String url, String token) throws Exception {
        clients.put(client, PulsarClient.builder().serviceUrl(url)
            .transactionPolicy(TransactionPolicy.builder().timeout(Duration.ofHours(1)).build())
            .operationTimeout(Duration.ofSeconds(PATIENCE_SECONDS))
            .authentication(AuthenticationFactory.token(token)).build());
    }

    @Override
    void disconnect(String client) throws Exception {
        clients.remove(client).shutdown();
    }

    @Override
    void begin(String client, String transaction) throws Exception {
        transactions.put(transaction, clients.get(client).newTransaction());
    }

    @Override
    void end(String transaction, boolean commits) throws Exception {
        Transaction open = transactions.remove(transaction);
        if (commits) {
            open.commit();
        } else {
            open.abort();
        }
    }

    @Override
    void send(String client, String topic, String value, String transaction) throws Exception {
        try (var producer = clients.get(client).newProducer(Schema.string()).topic(topic).create()) {
            var message = producer.newMessage().value(value);
            (transaction.isEmpty() ? message : message.transaction(transactions.get(transaction))).send();
        }
    }

    @Override
    String[] read(String client, String topic, int count) throws Exception {
        try (var consumer = clients.get(client).newQueueConsumer(Schema.string()).topic(topic)
                .subscriptionName(UUID.randomUUID().toString())
                .subscriptionInitialPosition(SubscriptionInitialPosition.EARLIEST).subscribe()) {
            return take(count, () -> consumer.receive(Duration.ofSeconds(PATIENCE_SECONDS)).value());
        }
    }

    @Override
    String[] stream(String client, String topic, int count) throws Exception {
        try (var consumer = clients.get(client).newStreamConsumer(Schema.string()).topic(topic)
                .subscriptionName(UUID.randomUUID().toString())
                .subscriptionInitialPosition(SubscriptionInitialPosition.EARLIEST).subscribe()) {
            return take(count, () -> consumer.receive(Duration.ofSeconds(PATIENCE_SECONDS)).value());
        }
    }
}
