package io.tidegate;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * The methods that jni.c implements, and those that convert.c calls to make their answers.
 *
 * <p>Loading. The jar holds libtidegate, the JNI library and the shipped policies. On the first
 * open, {@link NativeParts} copies them to a private temporary folder and loads the JNI library,
 * which finds the rest beside itself. If that fails the daemon still starts: {@link Tidegate} then
 * answers as if the file defined nothing, and {@link Pacing} holds the job at its recorded fallback.
 *
 * <p>Threads. Native code starts none, so each call back into Java runs on the Java thread that
 * called in. Any thread may use a handle, and {@link Tidegate}'s lock keeps a close from freeing it
 * under a call. A shim runs a timer that refreshes the file and may wait for the disk, and a
 * {@link Sensor} thread that must never wait. Operators' requests arrive on JMX's threads.
 */
final class Native {
    /** What the library calls of its own accord. */
    static final class Relay {
        private final Log log;
        volatile Map<String, Object> settings;

        Relay(Log log) {
            this.log = log;
        }

        void write(int level, byte[] line) {
            log.write(Log.Level.values()[level], text(line));
        }

        Answer draft() {
            return new Answer();
        }

        void commit(Answer draft) {
            settings = Collections.unmodifiableMap(draft.members);
        }
    }

    private Native() {}

    static native long open(byte[] path, long defaultLimit, int group, Relay relay);

    static native void close(long handle);

    static native byte[] reload(long handle, boolean onlyIfChanged);

    static native Pace pace(long handle, byte[] names, double[] values);

    static native long limit(long handle, byte[] name);

    static native int sensorSize();

    static native void sensorPoll(
        ByteBuffer sensor, long requests, long waited, long work, long stuck, boolean hasQueue);

    static native void sensorFollow(ByteBuffer sensor, long handle, byte[] monitor);

    static native long sensorWait(ByteBuffer sensor, long interval);

    /** The signal, the demand, what was used, and the share of the CPU quota in use. */
    static native double[] sensorTake(ByteBuffer sensor);

    static native int budgetSize();

    static native void budgetSetLimit(ByteBuffer pacer, long limit);

    static native void budgetSpend(ByteBuffer pacer, long done);

    static native long budgetAsk(ByteBuffer pacer, long batchTime);

    static native double budgetTakeUsed(ByteBuffer pacer);

    static native Route route(long handle, byte[] text, int[] valueLengths);

    static native void withdraw(long handle, byte[] names);

    /** Gives the answer as JSON, or fills in `values` if that is not null. */
    static native byte[] request(long handle, byte[] json, byte[] controlsRefusal, Answer values);

    static native List<Sample> samples(long handle, List<Sample> toAddTo);

    static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, UTF_8);
    }

    static byte[] field(String text) {
        if (text.indexOf('\0') >= 0) {
            throw new IllegalArgumentException("a name or path holds a NUL");
        }
        return (text + '\0').getBytes(UTF_8);
    }

    private static Pace newPace(
            long limit, String action, long minLimit, long remaining, byte[] reason) {
        return new Pace(limit, action, minLimit, remaining, text(reason));
    }

    private static Route newRoute(String routing, byte[] backend, byte[] reason) {
        return new Route(routing, text(backend), text(reason));
    }

    private static void addSample(
            List<Sample> samples, byte[] metric, byte[] help, boolean isCounter, double value) {
        samples.add(new Sample(text(metric), text(help), isCounter, value));
    }

    private static void addLabel(List<Sample> samples, byte[] name, byte[] value) {
        samples.get(samples.size() - 1).labels.put(text(name), text(value));
    }
}
