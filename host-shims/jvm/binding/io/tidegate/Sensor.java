package io.tidegate;

import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/**
 * A thread that looks at a daemon a hundred times a second, and gives what it sees to sensor.c.
 * It needs the native library, so make one only if {@link Tidegate#problem} is null.
 */
public final class Sensor implements AutoCloseable {
    /** The numbers are totals since any fixed time. */
    public static final class Look {
        /** The clients' requests that have ended, and their time in the daemon. */
        public long requests;
        public double waitedMs;
        /** What the job has done, for a limit that is a rate. */
        public long work;
        /** Whether any request is waiting for a handler. */
        public boolean hasQueue;
    }

    private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final ByteBuffer state = ByteBuffer.allocateDirect(Native.sensorSize());
    private final Handlers handlers;
    private final Supplier<Look> daemon;
    private volatile boolean isClosed;

    /** The daemon gives null while it has no totals. It is called under this object's lock. */
    public Sensor(Pattern handlerNames, Supplier<Look> daemon) {
        handlers = new Handlers(handlerNames);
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
        handlers.find();
        if (look()) {
            double[] values = Native.sensorTake(state);
            readings.signal = values[0];
            readings.demand = values[1];
            readings.used = values[2];
            readings.quotaUse = values[3];
        }
        return readings;
    }

    @Override
    public void close() {
        isClosed = true;
    }

    private void watch(long intervalMs, Runnable tick) {
        while (!isClosed) {
            long wait = lookAndPlan(intervalMs);
            if (wait == 0) {
                tick.run();
            } else {
                LockSupport.parkNanos(TimeUnit.MICROSECONDS.toNanos(wait));
            }
        }
    }

    private synchronized long lookAndPlan(long intervalMs) {
        look();
        return Native.sensorWait(state, TimeUnit.MILLISECONDS.toMicros(intervalMs));
    }

    private boolean look() {
        Look look = daemon.get();
        if (look != null) {
            Native.sensorLook(state, look.requests, Math.round(look.waitedMs * 1000), look.work,
                TimeUnit.NANOSECONDS.toMicros(handlers.stuckNanos()), look.hasQueue);
        }
        return look != null;
    }
}
