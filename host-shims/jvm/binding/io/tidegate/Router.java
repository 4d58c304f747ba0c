package io.tidegate;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One router, for a host that can hold and refuse requests. The library keeps the queue; this only
 * turns the ids that leave it back into futures.
 *
 * <p>It fails closed. A record says whether the last accepted file had the router. If so, a start
 * with a broken file or no native library does not pass for a file with no rules.
 */
public final class Router {
    public static final String RELEASED = "released";
    private static final String FAILED = "failed";
    private static final List<String> RELEASES = Arrays.asList(RELEASED, FAILED, "expired");
    private static final String DEFINED = "defined\n";
    private static final String UNDEFINED = "undefined\n";

    private final Tidegate tidegate;
    private final String name;
    private final RecordStorage record;
    private final Log log;
    /** An operator may queue ids too. */
    private final String idPrefix = UUID.randomUUID() + "-";
    private final AtomicLong ids = new AtomicLong();
    private final Map<String, CompletableFuture<String>> waiting = new ConcurrentHashMap<>();
    private volatile boolean isExpected;
    private boolean isRecordedAsDefined;
    private boolean hasWriteFailed;

    public Router(Tidegate tidegate, String name, RecordStorage record, Log log) {
        this.tidegate = tidegate;
        this.name = name;
        this.record = record;
        this.log = log;
        isRecordedAsDefined = readRecord();
        isExpected = isRecordedAsDefined;
        // An operator's `backend` or `sweep` takes ids out of the queue as well.
        tidegate.listeners.add(this::deliver);
        sweep();
        if (isExpected && !hasFile()) {
            log.write(Log.Level.ERROR, whyIdle());
        }
    }

    /**
     * Null if there is no such router. If the request is queued, `release` later gets "released",
     * "failed" or "expired", on any thread; cancel it to withdraw the request. With a null `release`
     * the request takes no place in the queue.
     */
    public Route route(String[] names, String[] values, CompletableFuture<String> release) {
        String id = release == null ? "" : idPrefix + ids.incrementAndGet();
        boolean hadFile = hasFile();
        if (release != null) {
            waiting.put(id, release);
        }
        Route route = tidegate.route(name, id, names, values);
        if (release != null && route != null && route.isQueued()) {
            release.whenComplete((how, cancelled) -> {
                if (waiting.remove(id) != null) {
                    tidegate.withdraw(name, id);
                }
            });
            return route;
        }
        waiting.remove(id);
        boolean isMissing = route == null && isExpected && !(hadFile && hasFile());
        return isMissing ? Route.unavailable("the rules are not loaded") : route;
    }

    /** Call it a few times a second, from a thread that may wait for the disk. */
    public synchronized void sweep() {
        if (!hasFile()) {
            return;
        }
        List<CompletableFuture<String>> earlier = new ArrayList<>(waiting.values());
        Object error = tidegate.ask(Json.object("op", "sweep", "name", name)).get("error");
        // The ids that left the queue are not in such an answer.
        if (error != null) {
            earlier.forEach(release -> release.complete(FAILED));
        }
        isExpected = error == null || !"not_found".equals(((Map<?, ?>) error).get("code"));
        if (isExpected != isRecordedAsDefined) {
            writeRecord();
        }
    }

    /** Null while its rules decide. */
    public String whyIdle() {
        if (hasFile()) {
            return isExpected ? null : "the file has no router named " + Json.quote(name);
        }
        String cause = tidegate.problem() == null ? "no file has been accepted" : tidegate.problem();
        return !isExpected ? cause
            : cause + ", so new requests are turned away, since " + record + " says that there were rules";
    }

    private boolean hasFile() {
        return tidegate.problem() == null && tidegate.settings() != null;
    }

    private void deliver(Answer answer) {
        for (String how : RELEASES) {
            Object released = answer.members.get(how);
            if (released instanceof List) {
                for (Object id : (List<?>) released) {
                    CompletableFuture<String> release = waiting.remove(id);
                    if (release != null) {
                        release.complete(how);
                    }
                }
            }
        }
    }

    private boolean readRecord() {
        try {
            String text = record.read();
            return text != null && !text.equals(UNDEFINED);
        } catch (IOException unreadable) {
            log.write(Log.Level.WARNING, "cannot read " + record + ": " + unreadable);
            return true;
        }
    }

    private void writeRecord() {
        try {
            record.write(isExpected ? DEFINED : UNDEFINED);
            isRecordedAsDefined = isExpected;
            hasWriteFailed = false;
        } catch (IOException failure) {
            if (!hasWriteFailed) {
                log.write(Log.Level.WARNING, "cannot write " + record + ": " + failure.getMessage());
            }
            hasWriteFailed = true;
        }
    }
}
