package io.tidegate.kafka;

import io.tidegate.Pace;
import io.tidegate.Pacing;
import io.tidegate.Timers;
import java.io.IOException;
import java.time.Duration;
import java.util.OptionalLong;
import java.util.Properties;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.apache.kafka.clients.admin.Admin;

/** Keeps Kafka's throttle settings at the limit. With no limit it still clears what a crash left. */
final class SettingsWriter implements Runnable {
    /** A round can miss the last write, and an emptied list is deleted only by the next. */
    private static final int CLEARING_ROUNDS = 3;
    private static final long CLEARING_NANOS = TimeUnit.MINUTES.toNanos(5);

    /** A reporter that is added again takes over the clearing, or the two would undo each other. */
    private static volatile SettingsWriter newest;

    private final Pacing pacing;
    private final AdminLogin login;
    private final long pollMs;
    private final BooleanSupplier appliesInMemory;
    private final ThrottleSettings throttle;
    private final WrittenRate writtenRate = new WrittenRate();
    private final Semaphore wakeups = new Semaphore(0);
    private volatile boolean isStopped;
    private Admin admin;
    private Properties adminSettings;
    private Class<?> lastFailure;

    SettingsWriter(Pacing pacing, int broker, AdminLogin login, long pollMs, BooleanSupplier appliesInMemory) {
        this.pacing = pacing;
        this.login = login;
        this.pollMs = pollMs;
        this.appliesInMemory = appliesInMemory;
        throttle = new ThrottleSettings(broker);
    }

    void start() {
        newest = this;
        Timers.daemon("tidegate-pacer", this).start();
    }

    /** Does not wait: Kafka may hold a lock that the last clearing needs. */
    void stop() {
        isStopped = true;
        wake();
    }

    /** A new limit must not wait for the next poll, or each tick would see the one before it. */
    void wake() {
        wakeups.release();
    }

    @Override
    public void run() {
        try {
            while (awaitRound()) {
                apply(this::rate);
            }
            clear();
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        } finally {
            disconnect();
        }
    }

    private boolean awaitRound() throws InterruptedException {
        wakeups.tryAcquire(pollMs, TimeUnit.MILLISECONDS);
        wakeups.drainPermits();
        return !isStopped;
    }

    private void clear() throws InterruptedException {
        long started = System.nanoTime();
        int rounds = apply(OptionalLong::empty) ? 1 : 0;
        Library.LOG.info("tidegate: the reporter has stopped, and is clearing this broker's throttles");
        while (rounds < CLEARING_ROUNDS) {
            Thread.sleep(pollMs);
            if (newest != this) {
                return;
            }
            if (System.nanoTime() - started > CLEARING_NANOS) {
                Library.LOG.error("tidegate: gave up clearing; add the reporter again to go on");
                return;
            }
            rounds += apply(OptionalLong::empty) ? 1 : 0;
        }
    }

    private OptionalLong rate() {
        Pace pace = pacing.pace();
        if (pace == null) {
            return OptionalLong.empty();
        }
        return OptionalLong.of(appliesInMemory.getAsBoolean() ? writtenRate.of(pace.limit) : pace.limit);
    }

    /** False after a failure. If even an Error ended this thread, the throttle would stand for ever. */
    private boolean apply(Supplier<OptionalLong> rate) throws InterruptedException {
        try {
            connect();
            throttle.apply(admin, rate.get());
            if (lastFailure != null) {
                Library.LOG.info("tidegate: the Admin API answers again");
            }
            lastFailure = null;
        } catch (InterruptedException interrupted) {
            throw interrupted;
        } catch (Throwable failure) {
            Throwable cause = failure.getCause() == null ? failure : failure.getCause();
            if (cause.getClass() != lastFailure) {
                Library.LOG.warn("tidegate: cannot keep the throttle settings up to date, and will try again: {}",
                    cause.toString());
            }
            lastFailure = cause.getClass();
        }
        return lastFailure == null;
    }

    /** Follows the operator's file, so that a new password needs no restart. */
    private void connect() throws IOException {
        Properties settings = login.settings();
        if (admin == null || !settings.equals(adminSettings)) {
            disconnect();
            admin = Admin.create(settings);
            adminSettings = settings;
        }
    }

    private void disconnect() {
        Admin old = admin;
        admin = null;
        if (old != null) {
            old.close(Duration.ZERO);
        }
    }
}
