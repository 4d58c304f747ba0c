package io.tidegate.pulsar;

import static org.apache.pulsar.common.naming.SystemTopicNames.TRANSACTION_COORDINATOR_ASSIGN;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.apache.pulsar.broker.PulsarServerException;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.broker.TransactionMetadataStoreService;
import org.apache.pulsar.common.policies.data.TransactionCoordinatorStats;
import org.apache.pulsar.transaction.coordinator.TransactionCoordinatorID;
import org.apache.pulsar.transaction.coordinator.TransactionMetadataStore;

/** Reads the legacy coordinator, whose partitions are spread over the cluster's brokers. */
final class LegacyCoordinators {
    /** `begun` is a total since some fixed time. */
    record Totals(long open, long begun) {}

    /** Gives one partition's figures, and never waits. */
    private interface Partition extends Supplier<TransactionCoordinatorStats> {}

    /** Its message says why there is no reading. */
    static final class Unread extends RuntimeException {
        private static final long serialVersionUID = 1;

        Unread(String why) {
            super(why, null, false, false);
        }
    }

    private static final long PATIENCE_SECONDS = 10;

    private final PulsarService pulsar;

    LegacyCoordinators(PulsarService pulsar) {
        this.pulsar = pulsar;
    }

    /** Those of the partitions that this broker serves, or null if it cannot tell. */
    Long openHere() {
        try {
            return sum(service().getStores().values().stream().map(TransactionMetadataStore::getCoordinatorStats)
                .toList()).open();
        } catch (Unread unread) {
            return null;
        }
    }

    /**
     * Waits for the other brokers' figures. What it gives adds this broker's own to those, afresh on
     * each call, and never waits. Both may throw {@link Unread}.
     */
    Supplier<Totals> survey() {
        List<CompletableFuture<Partition>> asked = awaitPartitions(this::askOwner);
        return () -> sum(asked.stream().map(each -> each.join().get()).toList());
    }

    /** Lets other brokers read this one's partitions. It may throw {@link Unread}. */
    void loadOwn() {
        awaitPartitions(partition -> CompletableFuture.completedFuture(null));
    }

    /** Loads those that this broker owns. */
    private List<CompletableFuture<Partition>> awaitPartitions(IntFunction<CompletableFuture<Partition>> readOther) {
        TransactionMetadataStoreService service = service();
        int count = await(pulsar.getBrokerService()
            .fetchPartitionedTopicMetadataAsync(TRANSACTION_COORDINATOR_ASSIGN)).partitions;
        // Pulsar says the same of a topic that is missing, and loaded partitions go on serving.
        if (count == 0) {
            throw new Unread(TRANSACTION_COORDINATOR_ASSIGN + " has no partitions");
        }
        List<CompletableFuture<Partition>> asked = new ArrayList<>();
        for (int index = 0; index < count; index++) {
            int partition = index;
            asked.add(pulsar.getNamespaceService()
                .isServiceUnitOwnedAsync(TRANSACTION_COORDINATOR_ASSIGN.getPartition(partition))
                .thenCompose(isOwned -> isOwned ? load(service, partition) : readOther.apply(partition)));
        }
        await(CompletableFuture.allOf(asked.toArray(CompletableFuture<?>[]::new)));
        return asked;
    }

    /** Pulsar loads a partition only for a client. Until then its log may hold open transactions. */
    private CompletableFuture<Partition> load(TransactionMetadataStoreService service, int partition) {
        TransactionCoordinatorID id = TransactionCoordinatorID.get(partition);
        return service.handleTcClientConnect(id).thenApply(loaded -> () -> {
            TransactionMetadataStore store = service.getStores().get(id);
            if (store == null) {
                throw new Unread("a partition of the legacy coordinator has just moved");
            }
            return store.getCoordinatorStats();
        });
    }

    private CompletableFuture<Partition> askOwner(int partition) {
        try {
            return pulsar.getAdminClient().transactions().getCoordinatorStatsByIdAsync(partition)
                .thenApply(stats -> () -> stats);
        } catch (PulsarServerException failure) {
            return CompletableFuture.failedFuture(failure);
        }
    }

    private TransactionMetadataStoreService service() {
        if (pulsar.getState() != PulsarService.State.Started) {
            throw new Unread("the broker is starting or stopping");
        }
        if (pulsar.getTransactionMetadataStoreService() == null) {
            throw new Unread("transactionCoordinatorEnabled is false");
        }
        return pulsar.getTransactionMetadataStoreService();
    }

    private static Totals sum(List<TransactionCoordinatorStats> partitions) {
        long open = 0;
        long begun = 0;
        for (TransactionCoordinatorStats stats : partitions) {
            if (!"Ready".equals(stats.state)) {
                throw new Unread("a partition of the legacy coordinator is " + stats.state);
            }
            open += stats.ongoingTxnSize;
            begun += stats.leastSigBits;
        }
        return new Totals(open, begun);
    }

    private static <T> T await(CompletableFuture<T> reading) {
        try {
            return reading.get(PATIENCE_SECONDS, TimeUnit.SECONDS);
        } catch (ExecutionException failure) {
            throw new Unread("cannot read the legacy coordinator: " + failure.getCause().getMessage());
        } catch (TimeoutException late) {
            throw new Unread("the legacy coordinator did not answer in " + PATIENCE_SECONDS + " s");
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
            throw new Unread("the broker is stopping");
        }
    }
}
