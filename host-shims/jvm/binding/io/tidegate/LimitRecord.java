package io.tidegate;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What must outlive a monitor: the limit for a job that has lost it, and an operator's limit. As
 * text it is "fallback=0 manual=0 until=none reason=peak hour". The paced limit is not in it, so that
 * ticks cause no writes.
 */
final class LimitRecord {
    /** No limit, or no end. */
    static final long NONE = Long.MAX_VALUE;
    static final LimitRecord EMPTY = new LimitRecord(NONE, NONE, NONE, "");
    /** It may have held a pause. */
    static final LimitRecord UNREADABLE =
        new LimitRecord(0, 0, NONE, "the limit record could not be read");

    private static final Pattern FORM = Pattern.compile(
        "fallback=(none|\\d+) manual=(none|\\d+) until=(none|\\d+) reason=([^\\x00]*)");
    /** An end is the sum of two clocks' readings, so it differs a little each time. */
    private static final long SAME_END_MS = 2000;

    final long fallback;
    private final long manual;
    /** Unix milliseconds. */
    private final long until;
    private final String reason;

    private LimitRecord(long fallback, long manual, long until, String reason) {
        this.fallback = fallback;
        this.manual = manual;
        this.until = until;
        this.reason = reason;
    }

    /** From {@link Tidegate#pace}. With no readings, only the floor is known to be safe. */
    static LimitRecord of(Pace pace) {
        long fallback = pace.isActive() ? Math.min(pace.limit, pace.minLimit) : NONE;
        if (!pace.action.equals("manual")) {
            return new LimitRecord(fallback, NONE, NONE, "");
        }
        long now = System.currentTimeMillis();
        long until = pace.remaining == 0 ? NONE : now + Math.min(pace.remaining, NONE - now);
        return new LimitRecord(fallback, pace.limit, until, pace.reason);
    }

    static LimitRecord parse(String text) {
        if (text == null) {
            return EMPTY;
        }
        Matcher fields = FORM.matcher(text);
        try {
            return !fields.matches() ? UNREADABLE : new LimitRecord(number(fields.group(1)),
                number(fields.group(2)), number(fields.group(3)), fields.group(4));
        } catch (NumberFormatException tooLarge) {
            return UNREADABLE;
        }
    }

    /** The operator's limit, or NONE once its time has passed. */
    long manualLimit() {
        return until > System.currentTimeMillis() ? manual : NONE;
    }

    boolean hasSameManual(LimitRecord other) {
        return manualLimit() == NONE && other.manualLimit() == NONE || manual == other.manual
            && reason.equals(other.reason) && Math.abs(until - other.until) < SAME_END_MS;
    }

    boolean isLike(LimitRecord other) {
        return fallback == other.fallback && hasSameManual(other);
    }

    /** The request that gives a monitor this operator's limit, or ends the one that it has. */
    String asRequest(String monitor) {
        long left = until == NONE ? 0 : Math.max(1, until - System.currentTimeMillis());
        return manualLimit() == NONE ? Json.resume(monitor, "as the limit record says")
            : Json.setLimit(monitor, manual, left, reason);
    }

    @Override
    public String toString() {
        return "fallback=" + word(fallback) + " manual=" + word(manual) + " until=" + word(until)
            + " reason=" + reason;
    }

    private static long number(String word) {
        return word.equals("none") ? NONE : Long.parseLong(word);
    }

    private static String word(long number) {
        return number == NONE ? "none" : Long.toString(number);
    }
}
