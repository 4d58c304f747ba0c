package io.tidegate.kafka;

import io.tidegate.Route;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.replica.ClientMetadata;
import org.apache.kafka.common.replica.PartitionView;
import org.apache.kafka.common.replica.ReplicaSelector;
import org.apache.kafka.common.replica.ReplicaView;

/** For `replica.selector.class`: the router names the replica that serves a consumer. */
public final class Selector implements ReplicaSelector {
    private static final String[] ATTRIBUTES = {
        "client_id", "rack", "principal", "listener", "address", "topic", "partition"
    };
    private static final String BACKENDS = "leader|follower|same_rack|broker_[0-9]+|rack_.+";

    private final AtomicBoolean isClosed = new AtomicBoolean();
    private final Set<String> checkedBackends = ConcurrentHashMap.newKeySet();
    private volatile Library library;

    @Override
    public void configure(Map<String, ?> settings) {
        library = Library.acquire(new BrokerSettings(settings));
    }

    @Override
    public Optional<ReplicaView> select(
            TopicPartition partition, ClientMetadata client, PartitionView view) {
        String[] values = {
            client.clientId(),
            client.rackId() == null || client.rackId().isEmpty() ? null : client.rackId(),
            client.principal() == null ? null : client.principal().toString(),
            client.listenerName(),
            client.clientAddress() == null ? null : client.clientAddress().getHostAddress(),
            partition.topic(),
            Integer.toString(partition.partition())
        };
        Route route = library.tidegate.route(Library.ROUTER, ATTRIBUTES, values);
        if (route == null || !route.isSend() || names(route.backend, view.leader(), client, view)) {
            return Optional.of(view.leader());
        }
        List<ReplicaView> named = view.replicas().stream()
            .filter(replica -> names(route.backend, replica, client, view))
            .sorted(Comparator.comparingInt(replica -> replica.endpoint().id()))
            .toList();
        if (named.isEmpty()) {
            warnIfUnknown(route.backend);
            return Optional.of(view.leader());
        }
        // Spreads the partitions, and gives each the same answer while the ISR stays.
        return Optional.of(named.get(partition.partition() % named.size()));
    }

    @Override
    public void close() {
        if (library != null && !isClosed.getAndSet(true)) {
            Library.release();
        }
    }

    private static boolean names(
            String backend, ReplicaView replica, ClientMetadata client, PartitionView view) {
        int id = replica.endpoint().id();
        String rack = replica.endpoint().rack();
        return switch (backend) {
            case "leader" -> id == view.leader().endpoint().id();
            // A broker that has just died is still in the ISR, but has no endpoint.
            case "follower" -> id != view.leader().endpoint().id() && !replica.endpoint().isEmpty();
            case "same_rack" -> rack != null && rack.equals(client.rackId());
            default -> backend.equals("broker_" + id) || rack != null && backend.equals("rack_" + rack);
        };
    }

    private void warnIfUnknown(String backend) {
        if (checkedBackends.add(backend) && !backend.matches(BACKENDS)) {
            Library.LOG.warn("tidegate: the backend {} names no replica, so the leader serves; "
                + "use leader, follower, same_rack, broker_ID or rack_NAME", backend);
        }
    }
}
