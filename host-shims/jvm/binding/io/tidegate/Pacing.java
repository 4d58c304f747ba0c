package io.tidegate;

import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * One job's monitor, made to fail closed. These rules are in Java because they must hold when the
 * native library cannot load.
 *
 * <p>While the monitor answers, a {@link LimitRecord} is kept up to date from it. While it does not,
 * the job is held at the record's fallback. When the monitor appears, or another process changes the
 * record, the monitor is given the record's pause or fixed limit before it is believed again.
 *
 * <p>Every reload and request must go through this object, or a monitor could lose its pause unseen.
 * Those take its lock and may wait for the storage. {@link #tick}, {@link #pace} and {@link #status}
 * never do.
 */
public final class Pacing {
    final String monitor;
    private final Tidegate tidegate;
    private final RecordStorage storage;
    private final Log log;

    /** What holds. It is ahead of `stored` while writes fail. */
    private volatile LimitRecord record = LimitRecord.UNREADABLE;
    private LimitRecord stored = LimitRecord.UNREADABLE;
    private String storedText;
    private boolean hasRead;
    /** The monitor exists, and has the record's pause or fixed limit. */
    private volatile boolean isSynced;
    private boolean hadMonitor;
    private boolean wasHeld;
    private volatile String storageError;
    private volatile String note;
    private volatile Job job;
    private volatile Report report;

    public Pacing(Tidegate tidegate, String monitor, RecordStorage storage, Log log) {
        this.tidegate = tidegate;
        this.monitor = monitor;
        this.storage = storage;
        this.log = log;
        sync();
    }

    /** The limit to apply. Null means that the job runs as it would with no tidegate. */
    public Pace tick(Readings readings) {
        return limitFrom(tidegate.tick(monitor, readings));
    }

    /** The same with no tick. It needs no native library. */
    public Pace pace() {
        return limitFrom(tidegate.pace(monitor));
    }

    /** Whether there is a limit, or the next sync may find one. It takes no lock of this object's. */
    public boolean mayLimit() {
        try {
            return pace() != null || LimitRecord.parse(storage.read()).fallback != LimitRecord.NONE;
        } catch (IOException unreadable) {
            return true;
        }
    }

    /** Empty while the monitor exists. */
    public Optional<String> whyNoMonitor() {
        if (tidegate.problem() != null) {
            return Optional.of(tidegate.problem());
        }
        return tidegate.pace(monitor) != null ? Optional.empty()
            : Optional.of("no accepted file has a monitor named " + Json.quote(monitor));
    }

    /** Null, or what the status must say because the job does not follow the limit as usual. */
    public void setNote(String text) {
        note = text;
    }

    /** The job then follows each request at once, and a set_limit that it cannot follow fails. */
    public void setJob(Job follower) {
        job = follower;
    }

    public void setReport(Report hosts) {
        report = hosts;
    }

    /** Call it a few times a second, in place of {@link Tidegate#refresh}. */
    public void refresh() {
        betweenSyncs(() -> {
            tidegate.refresh();
            return null;
        });
    }

    /** Gives null, or why nothing changed. */
    public String reload() {
        return betweenSyncs(tidegate::reload);
    }

    /** An operator's action is in the record before it is answered. */
    public Answer request(String json) {
        return withReport(act(json));
    }

    private synchronized Answer act(String json) {
        sync();
        Pace before = tidegate.pace(monitor);
        Answer answer = tidegate.answer(json, storage.whyReadOnly());
        Pace after = tidegate.pace(monitor);
        // If the request changed the operator's limit, that replaces a record not yet applied.
        isSynced |= before != null && after != null
            && !LimitRecord.of(before).hasSameManual(LimitRecord.of(after));
        sync();
        String shortfall = job == null ? null : job.follow();
        if (shortfall != null && answer.isControl() && "manual".equals(answer.members.get("action"))) {
            return Answer.error("host_failed", "the limit is set, but " + shortfall);
        }
        return withJobStatus(answer);
    }

    public Answer status() {
        return withReport(withJobStatus(tidegate.answer("{\"op\":\"status\"}", null)));
    }

    public List<Sample> samples() {
        List<Sample> samples = tidegate.samples();
        samples.add(new Sample("tidegate_job_held",
            "1 while the monitor is missing, and the job is held at its fallback", isHeld()));
        samples.add(new Sample("tidegate_job_record_ok",
            "0 while the limit record cannot be read or written", storageError == null));
        if (job != null) {
            samples.addAll(job.samples());
        }
        if (report != null) {
            samples.addAll(report.samples());
        }
        return samples;
    }

    /**
     * Brings the monitor and the record into agreement. If the stored record has changed, or the
     * monitor has just appeared, the record is applied to the monitor. From then on the monitor
     * leads, and its changes are written to the record, unless another process is the writer.
     */
    public synchronized void sync() {
        boolean isWriter = storage.whyReadOnly() == null;
        String error = load(isWriter);
        Pace pace = tidegate.pace(monitor);
        if (pace != null && !isSynced) {
            isSynced = applyRecord(LimitRecord.of(pace), isWriter);
            pace = tidegate.pace(monitor);
        }
        hadMonitor = pace != null;
        isSynced &= hadMonitor;
        if (isSynced && isWriter) {
            record = LimitRecord.of(pace);
        }
        if (isWriter && !record.isLike(stored)) {
            error = save();
        }
        logChanges(error);
    }

    private synchronized String betweenSyncs(Supplier<String> reload) {
        sync();
        String refusal = reload.get();
        sync();
        return refusal;
    }

    private Pace limitFrom(Pace answer) {
        if (answer != null && isSynced) {
            return answer.isActive() ? answer : null;
        }
        long fallback = record.fallback;
        return fallback == LimitRecord.NONE ? null : Pace.held(fallback);
    }

    private boolean isHeld() {
        Pace pace = pace();
        return pace != null && pace.isHeld();
    }

    /** Gives null, or what went wrong. */
    private String load(boolean isWriter) {
        String text;
        try {
            text = storage.read();
        } catch (IOException failure) {
            return "cannot read the limit record, " + storage + ": " + failure;
        }
        boolean hasChanged = !hasRead || !Objects.equals(text, storedText);
        if (hasChanged || !isWriter && !record.isLike(stored)) {
            hasRead = true;
            storedText = text;
            stored = LimitRecord.parse(text);
            record = stored;
            isSynced = false;
        }
        return stored == LimitRecord.UNREADABLE
            ? "the limit record, " + storage + ", is damaged, so it counts as a pause" : null;
    }

    /**
     * A monitor that has just appeared may bring a lower limit from its `state_dir`, one that the
     * record missed. That stands, unless another process has charge of the record.
     */
    private boolean applyRecord(LimitRecord own, boolean isWriter) {
        boolean keepsOwn = own.manualLimit() < record.manualLimit()
            && (storedText == null || isWriter && !hadMonitor);
        return keepsOwn || own.hasSameManual(record)
            || !tidegate.answer(record.asRequest(monitor), null).isError();
    }

    /** Gives null, or what went wrong. */
    private String save() {
        try {
            storage.write(record.toString());
        } catch (IOException failure) {
            return "cannot write the limit record, " + storage + ": " + failure.getMessage();
        }
        stored = record;
        storedText = record.toString();
        hasRead = true;
        return null;
    }

    private void logChanges(String error) {
        if (error != null && storageError == null) {
            log.write(Log.Level.WARNING, error);
        }
        storageError = error;
        boolean isHeld = !isSynced && record.fallback != LimitRecord.NONE;
        if (isHeld && !wasHeld) {
            log.write(Log.Level.WARNING,
                "the job is held at " + record.fallback + ": " + whyHeld());
        }
        wasHeld = isHeld;
    }

    private String whyHeld() {
        return whyNoMonitor().orElse("the monitor has yet to take the record's pause or fixed limit");
    }

    private Answer withReport(Answer answer) {
        if (report != null && answer.isStatus()) {
            answer.members.putAll(report.status());
        }
        return answer;
    }

    /** Adds what the library cannot know to a status, or to the answer to an operator's action. */
    private Answer withJobStatus(Answer answer) {
        if (answer.isStatus() || answer.isControl() || tidegate.problem() != null) {
            Pace pace = pace();
            String error = storageError;
            answer.monitors().forEach(status -> status.replace("durable", error == null));
            answer.members.put("job", Json.object("limit", pace == null ? null : pace.limit,
                "held", pace != null && pace.isHeld() ? whyHeld() : null,
                "note", note, "record_error", error));
        }
        return answer;
    }
}
