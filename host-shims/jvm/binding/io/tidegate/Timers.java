package io.tidegate;

/** For the shims' repeating tasks. */
public final class Timers {
    private Timers() {}

    public static Thread daemon(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        return thread;
    }

    /** An executor drops a task in silence once it throws, even for a passing lack of memory. */
    public static Runnable surviving(Runnable work, Log log) {
        return () -> {
            try {
                work.run();
            } catch (Throwable failure) {
                log.write(Log.Level.ERROR, "a timer failed, and will run again: " + failure);
            }
        };
    }
}
