package io.tidegate;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Consumer;
import java.util.function.LongFunction;
import java.util.stream.DoubleStream;

/**
 * libtidegate for a JVM daemon. Any thread may call it. Without its native parts, or once closed,
 * it answers as if the file defined nothing. A shim paces through {@link Pacing}, which fails closed.
 */
public final class Tidegate implements AutoCloseable {
    /** The host's own group in the file. In the order of jni.c's `hosts`. */
    public enum Group { NONE, PULSAR }

    /** Each hears the answer to every request, whoever made it. */
    final List<Consumer<Answer>> listeners = new CopyOnWriteArrayList<>();
    private final Native.Relay relay;
    /** Calls share it, so that a close waits for those in flight. */
    private final ReadWriteLock lock = new ReentrantReadWriteLock();
    private long handle;
    private volatile String problem;

    private Tidegate(Log log) {
        relay = new Native.Relay(log);
    }

    /** Logs a broken file or a missing native part, and never throws. A defaultLimit may be 0. */
    public static Tidegate open(String configPath, long defaultLimit, Log log) {
        return open(configPath, defaultLimit, Group.NONE, log);
    }

    public static Tidegate open(String configPath, long defaultLimit, Group group, Log log) {
        Tidegate tidegate = new Tidegate(log);
        try {
            NativeParts.load();
            tidegate.handle =
                Native.open(Native.field(configPath), defaultLimit, group.ordinal(), tidegate.relay);
            tidegate.problem = tidegate.handle == 0 ? "the library did not start" : null;
        } catch (IOException | LinkageError | RuntimeException failure) {
            tidegate.problem = "cannot load the native library: " + failure;
        }
        if (tidegate.problem != null) {
            log.write(Log.Level.ERROR, tidegate.problem);
        }
        return tidegate;
    }

    /** For a host that could act on no answer. It logs the problem, and fails each request with it. */
    public static Tidegate unusable(String problem, Log log) {
        Tidegate tidegate = new Tidegate(log);
        tidegate.problem = problem;
        log.write(Log.Level.ERROR, problem);
        return tidegate;
    }

    /**
     * The host's group, as maps, lists, strings, booleans, doubles and longs. A duration is in
     * milliseconds, and an unset key is null. The whole is null until a file has been accepted.
     */
    public Map<String, Object> settings() {
        return relay.settings;
    }

    /** Why no call can work, or null. A refused file is not such a problem: an edit mends it. */
    public String problem() {
        return problem;
    }

    /** Call it regularly. It reloads once the file has changed and settled, and logs a refusal. */
    public void refresh() {
        NativeParts.keepFresh();
        call(library -> Native.reload(library, true));
    }

    /** Gives null, or why nothing changed. */
    public String reload() {
        String refusal = Native.text(call(library -> Native.reload(library, false)));
        return refusal == null ? problem : refusal;
    }

    /** Null if no accepted file defines the monitor. */
    public Pace tick(String monitor, Readings readings) {
        ByteArrayOutputStream names = new ByteArrayOutputStream();
        DoubleStream.Builder values = DoubleStream.builder();
        append(names, Native.field(monitor));
        values.add(readings.signal).add(readings.override).add(readings.used);
        values.add(readings.demand).add(readings.remaining).add(readings.quotaUse);
        readings.signals.forEach((name, value) -> {
            append(names, Native.field(name));
            values.add(value);
        });
        return pace(names.toByteArray(), values.build().toArray());
    }

    /** The limit in force, cheaply. With no such monitor it is the last that there was, or 0. */
    public long limit(String monitor) {
        Long limit = call(library -> Native.limit(library, Native.field(monitor)));
        return limit == null ? 0 : limit;
    }

    /** The limit in force and its cause. Null if no accepted file defines the monitor. */
    public Pace pace(String monitor) {
        return pace(Native.field(monitor), null);
    }

    /** A null value is an absent attribute. Null if no accepted file defines the router. */
    public Route route(String router, String[] names, String[] values) {
        return route(router, "", names, values);
    }

    /** A request that must wait is queued under `id`, unless that is empty. */
    Route route(String router, String id, String[] names, String[] values) {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        int[] lengths = new int[names.length];
        append(text, Native.field(router));
        append(text, Native.field(id));
        for (int index = 0; index < names.length; index++) {
            append(text, Native.field(names[index]));
            String value = values[index];
            lengths[index] = value == null ? -1 : append(text, value.getBytes(UTF_8));
        }
        return call(library -> Native.route(library, text.toByteArray(), lengths));
    }

    void withdraw(String router, String id) {
        ByteArrayOutputStream names = new ByteArrayOutputStream();
        append(names, Native.field(router));
        append(names, Native.field(id));
        call(library -> {
            Native.withdraw(library, names.toByteArray());
            return null;
        });
    }

    /** Answers a shim's own request, which {@link Json#object} makes. It must not touch a monitor. */
    public Map<String, Object> ask(Map<String, Object> request) {
        return answer(Json.write(request), null).members;
    }

    /** Answers one JSON request. A failure is an answer too. */
    public String request(String json) {
        byte[] answer = call(library -> Native.request(library, json.getBytes(UTF_8), null, null));
        return answer == null ? Answer.error("host_failed", problem).toString() : Native.text(answer);
    }

    /** The same as values. Unless `controlsRefusal` is null, set_limit and resume fail with it. */
    Answer answer(String json, String controlsRefusal) {
        byte[] refusal = controlsRefusal == null ? null : controlsRefusal.getBytes(UTF_8);
        Answer answer = new Answer();
        call(library -> Native.request(library, json.getBytes(UTF_8), refusal, answer));
        listeners.forEach(listener -> listener.accept(answer));
        return answer.members.isEmpty() && problem != null ? Answer.error("host_failed", problem) : answer;
    }

    /** A snapshot of every metric. */
    public List<Sample> samples() {
        List<Sample> samples = new ArrayList<>();
        call(library -> Native.samples(library, samples));
        return samples;
    }

    @Override
    public void close() {
        lock.writeLock().lock();
        try {
            if (handle != 0) {
                problem = "tidegate is closed";
                Native.close(handle);
                handle = 0;
            }
        } finally {
            lock.writeLock().unlock();
        }
    }

    private Pace pace(byte[] names, double[] values) {
        return call(library -> Native.pace(library, names, values));
    }

    <T> T call(LongFunction<T> method) {
        lock.readLock().lock();
        try {
            return handle == 0 ? null : method.apply(handle);
        } finally {
            lock.readLock().unlock();
        }
    }

    private static int append(ByteArrayOutputStream stream, byte[] bytes) {
        stream.write(bytes, 0, bytes.length);
        return bytes.length;
    }
}
