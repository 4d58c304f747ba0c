package io.tidegate;

import java.io.IOException;

/**
 * Where a host keeps its {@link LimitRecord}. The place must not depend on tidegate's file or on the
 * native library, since the record is for when those have failed.
 */
public interface RecordStorage {
    /** Null if none has been written. Any thread may call it, several times a second. */
    String read() throws IOException;

    /** Replaces the text whole, and durably. */
    void write(String text) throws IOException;

    /**
     * Null, or why this process only follows a record that another writes. Operators' controls are
     * then refused with these words.
     */
    default String whyReadOnly() {
        return null;
    }
}
