package io.tidegate.pulsar;

import io.tidegate.Sensor;
import java.util.concurrent.atomic.LongAdder;
import org.apache.pulsar.broker.service.Producer;

/**
 * Totals of the publishes' time in the broker, from when one is read until its receipt is sent.
 *
 * <p>Totals say nothing of a publish that never ends. Listing those under way would cost every
 * publish, and Pulsar tells no interceptor of one that fails. So one producer at a time is watched,
 * until it gets a receipt or has nothing pending. A producer that is stuck keeps the watch.
 */
final class PublishLatency {
    private static final class Watch {
        final Producer producer;
        final long began = System.nanoTime();
        volatile boolean hasReceipt;

        Watch(Producer producer) {
            this.producer = producer;
        }
    }

    private final DispatchInternals internals;
    private final LongAdder publishes = new LongAdder();
    private final LongAdder micros = new LongAdder();
    /** Only a snapshot ends a watch, so the I/O threads seldom write this. */
    private volatile Watch watch;

    PublishLatency(DispatchInternals internals) {
        this.internals = internals;
    }

    void noteBegun(Producer producer) {
        if (watch == null) {
            watch = new Watch(producer);
        }
    }

    void noteEnded(Producer producer, long beganNanos) {
        micros.add((System.nanoTime() - beganNanos) / 1000);
        publishes.increment();
        Watch current = watch;
        if (current != null && current.producer == producer && !current.hasReceipt) {
            current.hasReceipt = true;
        }
    }

    Sensor.Snapshot snapshot() {
        Sensor.Snapshot snapshot = new Sensor.Snapshot();
        snapshot.requests = publishes.sum();
        snapshot.waitedMs = micros.sum() / 1000.0;
        Watch current = watch;
        if (current == null) {
            return snapshot;
        }
        Producer producer = current.producer;
        if (current.hasReceipt || !producer.getCnx().isActive() || !internals.hasPendingPublish(producer)) {
            watch = null;
        } else {
            snapshot.stuckNanos = System.nanoTime() - current.began;
        }
        return snapshot;
    }
}
