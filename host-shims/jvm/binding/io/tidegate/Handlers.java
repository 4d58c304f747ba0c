package io.tidegate;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;

/**
 * The threads that serve a daemon's requests. Neither Hadoop nor Kafka lists its unfinished
 * requests, but a handler that has one and uses no processor time is waiting for a lock, a disk or
 * a core.
 */
final class Handlers {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final long UNKNOWN = -1;

    private static final class Progress {
        long cpuTime = UNKNOWN;
        long ranAt;
    }

    private final Pattern names;
    private final Map<Thread, Progress> threads = new HashMap<>();

    Handlers(Pattern names) {
        this.names = names;
    }

    /** A pool starts after its daemon's plugins, and can be resized. */
    void find() {
        ThreadGroup root = Thread.currentThread().getThreadGroup();
        while (root.getParent() != null) {
            root = root.getParent();
        }
        Thread[] all = new Thread[2 * root.activeCount()];
        int count = root.enumerate(all);
        for (int index = 0; index < count; index++) {
            if (names.matcher(all[index].getName()).matches()) {
                threads.putIfAbsent(all[index], new Progress());
            }
        }
        threads.keySet().removeIf(thread -> !thread.isAlive());
    }

    /** The longest that one has been seen to have a request and not to run. */
    long stuckNanos() {
        long now = System.nanoTime();
        long longest = 0;
        for (Map.Entry<Thread, Progress> entry : threads.entrySet()) {
            Thread thread = entry.getKey();
            Progress progress = entry.getValue();
            long cpuTime = awaitsWork(thread) ? UNKNOWN : THREADS.getThreadCpuTime(thread.getId());
            if (cpuTime == UNKNOWN || cpuTime != progress.cpuTime) {
                progress.cpuTime = cpuTime;
                progress.ranAt = now;
            }
            longest = Math.max(longest, now - progress.ranAt);
        }
        return longest;
    }

    /** The JDK's queues wait on a condition, and Hadoop's FairCallQueue on a semaphore. */
    private static boolean awaitsWork(Thread thread) {
        Object blocker = LockSupport.getBlocker(thread);
        return blocker instanceof Condition
            || blocker != null && blocker.getClass().getName().startsWith(Semaphore.class.getName());
    }
}
