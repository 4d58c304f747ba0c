package io.tidegate;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;

/** What jni.c implements, and the form in which text crosses to it. */
final class Native {
    static final class Relay {
        private final Log log;

        Relay(Log log) {
            this.log = log;
        }

        void write(int level, byte[] line) {
            log.write(Log.Level.values()[level], text(line));
        }
    }

    private Native() {}

    static native long open(byte[] path, long defaultLimit, Relay log);

    static native void close(long handle);

    static native byte[] reload(long handle, boolean onlyIfChanged);

    static native byte[] pace(long handle, byte[] names, double[] values);

    static native long limit(long handle, byte[] name);

    static native int sensorSize();

    static native void sensorLook(
        ByteBuffer sensor, long requests, long waited, long work, long stuck, boolean hasQueue);

    static native long sensorWait(ByteBuffer sensor, long interval);

    /** The signal, the demand, what was used, and the share of the CPU quota in use. */
    static native double[] sensorTake(ByteBuffer sensor);

    static native byte[] route(long handle, byte[] text, int[] valueLengths);

    static native byte[] request(long handle, byte[] json, byte[] controlsRefusal);

    static native byte[] samples(long handle);

    static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, UTF_8);
    }

    static byte[] field(String text) {
        if (text.indexOf('\0') >= 0) {
            throw new IllegalArgumentException("a name or path holds a NUL");
        }
        return (text + '\0').getBytes(UTF_8);
    }

    /** The last one is what follows the last NUL: nothing. */
    static String[] fields(byte[] bytes) {
        return text(bytes).split("\0", -1);
    }
}
