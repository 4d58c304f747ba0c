package io.tidegate;

import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/**
 * A thread that polls a daemon a hundred times a second, and gives what it sees to sensor.c.
 * It needs the native library, so make one only if {@link Tidegate#problem} is null.
 */
public final class Sensor implements AutoCloseable {
    /** The numbers are totals since any fixed time. */
    public static final class Snapshot {
        /** The clients' requests that have ended, and their time in the daemon. */
        public long requests;
        public double waitedMs;
        /** What the job has done, for a limit that is a rate. */
        public long work;
        /** Whether any request is waiting for a handler. */
        public boolean hasQueue;
        /** How long a request that has not ended has waited, if the daemon can tell. */
        public long stuckNanos;
    }

    private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final ByteBuffer state = ByteBuffer.allocateDirect(Native.sensorSize());
    /** Null if no thread holds a request until it ends. */
    private final Handlers handlers;
    private final Supplier<Snapshot> daemon;
    private volatile boolean isClosed;

    /** The daemon gives null while it has no totals. It is called under this object's lock. */
    public Sensor(Pattern handlerNames, Supplier<Snapshot> daemon) {
        handlers = new Handlers(handlerNames);
        this.daemon = daemon;
    }

    /** For a daemon with event loops, which tells of stuck requests by itself. */
    public Sensor(Supplier<Snapshot> daemon) {
        handlers = null;
        this.daemon = daemon;
    }

    /** For a daemon that has ticks of its own. */
    public void start(Log log) {
        start(0, () -> {}, log);
    }

    /** The tick runs on the sensor's thread, so any wait in it would count as a stall. */
    public void start(long intervalMs, Runnable tick, Log log) {
        Runnable watch = Timers.surviving(() -> watch(intervalMs, tick), log);
        Timers.daemon("tidegate-sensor", () -> {
            for (watch.run(); !isClosed; watch.run()) {
                LockSupport.parkNanos(RETRY_NANOS);
            }
        }).start();
    }

    /** The readings since the last take, unless the daemon has no totals. */
    public synchronized Readings take() {
        Readings readings = new Readings();
        if (handlers != null) {
            handlers.find();
        }
        if (poll()) {
            double[] values = Native.sensorTake(state);
            readings.signal = values[0];
            readings.demand = values[1];
            readings.used = values[2];
            readings.quotaUse = values[3];
        }
        return readings;
    }

    /** Reads the monitor's `busy`, so that the next tick comes early if the signal passes it. */
    public synchronized void follow(Tidegate tidegate, String monitor) {
        tidegate.call(library -> {
            Native.sensorFollow(state, library, Native.field(monitor));
            return null;
        });
    }

    @Override
    public void close() {
        isClosed = true;
    }

    private void watch(long intervalMs, Runnable tick) {
        while (!isClosed) {
            long wait = pollAndPlan(intervalMs);
            if (wait == 0) {
                tick.run();
            } else {
                LockSupport.parkNanos(TimeUnit.MICROSECONDS.toNanos(wait));
            }
        }
    }

    private synchronized long pollAndPlan(long intervalMs) {
        poll();
        return Native.sensorWait(state, TimeUnit.MILLISECONDS.toMicros(intervalMs));
    }

    private boolean poll() {
        Snapshot snapshot = daemon.get();
        if (snapshot != null) {
            long stuck = Math.max(snapshot.stuckNanos, handlers == null ? 0 : handlers.stuckNanos());
            Native.sensorPoll(state, snapshot.requests, Math.round(snapshot.waitedMs * 1000), snapshot.work,
                TimeUnit.NANOSECONDS.toMicros(stuck), snapshot.hasQueue);
        }
        return snapshot != null;
    }
}
