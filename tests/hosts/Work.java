import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Gives a request a fixed cost. A shared machine's speed drifts, and with it a daemon's capacity. */
final class Work {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    private Work() {}

    static void spend(long microseconds) {
        long end = THREADS.getCurrentThreadCpuTime() + 1000 * microseconds;
        while (THREADS.getCurrentThreadCpuTime() < end) {
            Thread.onSpinWait();
        }
    }
}
