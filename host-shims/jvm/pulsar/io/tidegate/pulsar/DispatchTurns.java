package io.tidegate.pulsar;

import io.tidegate.Budget;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;

/**
 * Shares one {@link Budget} among dispatchers. Pulsar lets one that was refused ask again only after
 * a second, which would send each second's messages in a burst. So the refused wait in a queue, and
 * each is woken when the budget has room.
 *
 * <p>The broker's I/O threads take this object's lock, so nothing that waits is done under it.
 */
final class DispatchTurns {
    static final long UNLIMITED = Long.MAX_VALUE;

    /** A dispatcher has one read under way at most, so a read must stand for longer than it takes. */
    private static final long BATCH_MICROS = 50_000;
    /** The limit may rise during a wait. */
    private static final long LONGEST_SLEEP_MICROS = 50_000;
    /** A read is charged when it ends. Meanwhile the rest of the queue must not all find room. */
    private static final long HANDOVER_MICROS = 2000;

    private final ScheduledExecutorService timer;
    /** Null without the native library. Any limit is then a pause. */
    private final Budget budget;
    private final LongAdder sent = new LongAdder();
    private final Set<DispatchLimiter> waiting = new LinkedHashSet<>();
    private long charged;
    private long batch = UNLIMITED;
    private boolean isScheduled;
    private volatile boolean isPaused = true;

    DispatchTurns(ScheduledExecutorService timer, boolean hasLibrary) {
        this.timer = timer;
        budget = hasLibrary ? new Budget(BATCH_MICROS) : null;
    }

    /** In messages a second. */
    synchronized void setLimit(long limit) {
        isPaused = budget == null ? limit != UNLIMITED : limit == 0;
        if (budget != null) {
            charge();
            budget.setLimit(limit);
        }
        schedule(0);
    }

    boolean isPaused() {
        return isPaused;
    }

    /** The messages that it may read now. After 0 it will be woken. */
    synchronized long take(DispatchLimiter asker) {
        boolean hasTurn = asker.hasTurn;
        asker.hasTurn = false;
        long answer = ask();
        if (!isPaused && (answer > 0 || hasTurn)) {
            waiting.remove(asker);
            return batch;
        }
        waiting.add(asker);
        schedule(-answer);
        return 0;
    }

    synchronized void join(DispatchLimiter limiter) {
        waiting.add(limiter);
        schedule(0);
    }

    synchronized void leave(DispatchLimiter limiter) {
        waiting.remove(limiter);
        limiter.hasTurn = false;
    }

    void noteSent(int messages) {
        sent.add(messages);
    }

    long sent() {
        return sent.sum();
    }

    synchronized double takeUsed() {
        charge();
        return budget.takeUsed();
    }

    private long ask() {
        if (budget == null) {
            return isPaused ? -UNLIMITED : UNLIMITED;
        }
        charge();
        long answer = budget.ask();
        batch = answer > 0 ? answer : batch;
        return answer;
    }

    private void charge() {
        long total = sent.sum();
        if (total > charged) {
            budget.spend(total - charged);
            charged = total;
        }
    }

    private void schedule(long micros) {
        if (!isScheduled && !isPaused && !waiting.isEmpty() && !timer.isShutdown()) {
            timer.schedule(this::wakeNext, Math.min(micros, LONGEST_SLEEP_MICROS), TimeUnit.MICROSECONDS);
            isScheduled = true;
        }
    }

    private void wakeNext() {
        DispatchLimiter next = nextToWake();
        if (next != null) {
            next.wake();
        }
    }

    private synchronized DispatchLimiter nextToWake() {
        isScheduled = false;
        long answer = ask();
        Iterator<DispatchLimiter> queue = waiting.iterator();
        if (answer < 0 || !queue.hasNext()) {
            schedule(-answer);
            return null;
        }
        DispatchLimiter next = queue.next();
        queue.remove();
        next.hasTurn = true;
        schedule(HANDOVER_MICROS);
        return next;
    }
}
