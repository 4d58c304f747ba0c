import java.io.IOException;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.transaction.Transaction;

/** Pulsar 4's own client, which knows only the legacy coordinator. */
public final class V4Client extends Driver {
    private final Map<String, PulsarClient> clients = new ConcurrentHashMap<>();
    private final Map<String, Transaction> transactions = new ConcurrentHashMap<>();

    public static void main(String[] arguments) throws IOException {
        new V4Client().serve();
    }

    @Override
    void connect(String client, String url, String token) throws Exception {
        clients.put(client, PulsarClient.builder().serviceUrl(url).enableTransaction(true)
            .operationTimeout(PATIENCE_SECONDS, TimeUnit.SECONDS)
            .authentication(AuthenticationFactory.token(token)).build());
    }

    @Override
    void disconnect(String client) throws Exception {
        clients.remove(client).shutdown();
    }

    @Override
    void begin(String client, String transaction) throws Exception {
        transactions.put(transaction,
            clients.get(client).newTransaction().withTransactionTimeout(1, TimeUnit.HOURS).build().get());
    }

    @Override
    void end(String transaction, boolean commits) throws Exception {
        Transaction open = transactions.remove(transaction);
        (commits ? open.commit() : open.abort()).get();
    }

    @Override
    void send(String client, String topic, String value, String transaction) throws Exception {
        try (var producer = clients.get(client).newProducer(Schema.STRING).topic(topic).create()) {
            var message =
                transaction.isEmpty() ? producer.newMessage() : producer.newMessage(transactions.get(transaction));
            message.value(value).send();
        }
    }

    @Override
    String[] read(String client, String topic, int count) throws Exception {
        try (var consumer = clients.get(client).newConsumer(Schema.STRING).topic(topic)
                .subscriptionName(UUID.randomUUID().toString())
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).subscribe()) {
            return take(count, () -> consumer.receive(PATIENCE_SECONDS, TimeUnit.SECONDS).getValue());
        }
    }
}
