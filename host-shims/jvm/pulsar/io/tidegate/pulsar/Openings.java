package io.tidegate.pulsar;

import java.util.concurrent.CompletableFuture;

/**
 * The legacy transactions that this broker has been asked for, and that no coordinator counts yet.
 * Each counts from when it is admitted or held until it is answered. A drain pauses new ones while it
 * asks the gate, so that none is admitted between a reading of zero and the commit.
 *
 * <p>Hold this object's lock from the call of {@link #pause}, through the route, to {@link #enter}.
 */
final class Openings {
    private int count;
    private CompletableFuture<Void> pause;

    /** Null, or the pause after which to try again. */
    synchronized CompletableFuture<Void> pause() {
        return pause;
    }

    synchronized void enter() {
        count++;
    }

    synchronized void leave() {
        count--;
    }

    synchronized int count() {
        return count;
    }

    /** One thread at a time may call it. */
    void whilePaused(Runnable work) {
        CompletableFuture<Void> ended = new CompletableFuture<>();
        setPause(ended);
        try {
            work.run();
        } finally {
            setPause(null);
            ended.complete(null);
        }
    }

    private synchronized void setPause(CompletableFuture<Void> next) {
        pause = next;
    }
}
