package io.tidegate.kafka;

import java.util.concurrent.TimeUnit;

/**
 * The rate to put in Kafka's settings while the limit applies in memory. Each write costs every broker
 * some milliseconds of processor time, which at a peak would stall the clients that pacing is to spare.
 * So a limit is written once it stands still, and only now and then while it moves.
 */
final class WrittenRate {
    private static final long STILL_NANOS = TimeUnit.SECONDS.toNanos(2);
    private static final long MOVING_NANOS = TimeUnit.SECONDS.toNanos(30);

    private long written;
    private long writtenAt;
    private long last;
    private long changedAt;

    /** A pause and its end are written at once. */
    long of(long limit) {
        long now = System.nanoTime();
        if (limit != last) {
            last = limit;
            changedAt = now;
        }
        if (limit == 0 || written == 0 || now - changedAt >= STILL_NANOS || now - writtenAt >= MOVING_NANOS) {
            written = limit;
            writtenAt = now;
        }
        return written;
    }
}
