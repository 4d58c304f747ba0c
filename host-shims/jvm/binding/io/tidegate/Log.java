package io.tidegate;

/** The host's log. It is called on any thread, and must not call tidegate. */
public interface Log {
    /** In the order of enum tidegate_log_level. */
    enum Level { ERROR, WARNING, INFO }

    void write(Level level, String line);
}
