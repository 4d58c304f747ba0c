package io.tidegate.kafka;

import io.tidegate.Pace;
import io.tidegate.Tidegate;
import java.io.IOException;
import java.time.Duration;
import java.util.OptionalLong;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.admin.Admin;

/** Keeps the throttle at the monitor's limit. With no monitor it still clears what a crash left. */
final class Pacer implements Runnable {
    private final Tidegate tidegate;
    private final AdminLogin login;
    private final long pollMs;
    private final Throttle throttle;
    private final CountDownLatch stopped = new CountDownLatch(1);
    private Admin admin;
    private Class<?> lastFailure;

    Pacer(Tidegate tidegate, int broker, AdminLogin login, long pollMs) {
        this.tidegate = tidegate;
        this.login = login;
        this.pollMs = pollMs;
        throttle = new Throttle(broker);
    }

    /** Does not wait: Kafka may hold a lock that the last clearing needs. */
    void stop() {
        stopped.countDown();
    }

    @Override
    public void run() {
        try {
            while (!stopped.await(pollMs, TimeUnit.MILLISECONDS)) {
                apply(rate());
            }
            apply(OptionalLong.empty());
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        } finally {
            if (admin != null) {
                admin.close(Duration.ZERO);
            }
        }
    }

    private OptionalLong rate() {
        Pace pace = tidegate.pace(Library.MONITOR);
        return pace != null && pace.isActive() ? OptionalLong.of(pace.limit) : OptionalLong.empty();
    }

    private void apply(OptionalLong rate) throws InterruptedException {
        try {
            if (admin == null) {
                admin = login.connect();
            }
            throttle.apply(admin, rate);
            if (lastFailure != null) {
                Library.LOG.info("tidegate: the Admin API answers again");
            }
            lastFailure = null;
        } catch (ExecutionException | IOException | RuntimeException failure) {
            Throwable cause = failure.getCause() == null ? failure : failure.getCause();
            if (cause.getClass() != lastFailure) {
                Library.LOG.warn("tidegate: cannot keep the throttle up to date, and will try again: {}",
                    cause.toString());
            }
            lastFailure = cause.getClass();
        }
    }
}
