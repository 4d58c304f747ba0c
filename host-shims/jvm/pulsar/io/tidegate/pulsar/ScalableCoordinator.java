package io.tidegate.pulsar;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.broker.transaction.coordinator.v5.TransactionCoordinatorV5;
import org.apache.pulsar.broker.transaction.metadata.TxnIds;
import org.apache.pulsar.broker.transaction.metadata.TxnMetadataStore;
import org.apache.pulsar.broker.transaction.metadata.TxnPaths;
import org.apache.pulsar.metadata.api.GetResult;
import org.apache.pulsar.metadata.api.ScanConsumer;

/** Reads the scalable coordinator, which keeps no count: its transactions are in the metadata store. */
final class ScalableCoordinator {
    /** A store with no indexes reads every recent transaction, so scans take only 5% of the time. */
    private static final int REST_PER_SCAN = 19;
    /** Or one scan that met an outage would stand for many minutes. */
    private static final long LONGEST_REST_NANOS = TimeUnit.SECONDS.toNanos(30);
    private static final long PATIENCE_SECONDS = 1;

    private final PulsarService pulsar;
    private CompletableFuture<Long> latest;
    private volatile long restsUntil;

    ScalableCoordinator(PulsarService pulsar) {
        this.pulsar = pulsar;
    }

    /** Those of the partitions that this broker leads, or null if it cannot tell soon. */
    Long openHere() {
        if (pulsar.getState() != PulsarService.State.Started || pulsar.getTransactionCoordinatorV5() == null) {
            return null;
        }
        return recentScan().exceptionally(failure -> null)
            .completeOnTimeout(null, PATIENCE_SECONDS, TimeUnit.SECONDS).join();
    }

    private synchronized CompletableFuture<Long> recentScan() {
        long began = System.nanoTime();
        if (latest == null || latest.isDone() && began - restsUntil >= 0) {
            latest = scan(pulsar.getTransactionCoordinatorV5()).whenComplete((count, failure) -> {
                long ended = System.nanoTime();
                restsUntil = ended + Math.min(REST_PER_SCAN * (ended - began), LONGEST_REST_NANOS);
            });
        }
        return latest;
    }

    private CompletableFuture<Long> scan(TransactionCoordinatorV5 coordinator) {
        AtomicLong count = new AtomicLong();
        CompletableFuture<Long> total = new CompletableFuture<>();
        ScanConsumer counter = new ScanConsumer() {
            @Override
            public void onNext(GetResult header) {
                String key = TxnPaths.txnIdFromHeaderPath(header.getStat().getPath());
                if (key != null && coordinator.isLeaderFor((int) TxnIds.fromKey(key).getMostSigBits())) {
                    count.incrementAndGet();
                }
            }

            @Override
            public void onError(Throwable failure) {
                total.completeExceptionally(failure);
            }

            @Override
            public void onCompleted() {
                total.complete(count.get());
            }
        };
        return new TxnMetadataStore(pulsar.getLocalMetadataStore()).listOpenByDeadlineRange(null, null, counter)
            .thenCompose(scanned -> total);
    }
}
