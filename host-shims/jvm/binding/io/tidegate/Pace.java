package io.tidegate;

/** A monitor's answer. */
public final class Pace {
    /** 0 means do no work. */
    public final long limit;
    /** "up", "force_min", "manual" and so on. */
    public final String action;
    /** A tick's answer lacks these three. The last two are of an operator's limit. */
    final long minLimit;
    final long remaining;
    final String reason;

    Pace(long limit, String action, long minLimit, long remaining, String reason) {
        this.limit = limit;
        this.action = action;
        this.minLimit = minLimit;
        this.remaining = remaining;
        this.reason = reason;
    }

    static Pace held(long limit) {
        return new Pace(limit, "held", 0, 0, "");
    }

    /** The monitor is missing, and this is the fallback that it left. */
    public boolean isHeld() {
        return action.equals("held");
    }

    /** False while the monitor is off or only observes, and no operator has set a limit. */
    public boolean isActive() {
        return !action.equals("off") && !action.equals("observe");
    }
}
