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

    Pace(String... fields) {
        boolean isStatus = fields.length > 4;
        limit = Long.parseLong(fields[0]);
        action = fields[1];
        minLimit = isStatus ? Long.parseLong(fields[2]) : 0;
        remaining = isStatus ? Long.parseLong(fields[3]) : 0;
        reason = isStatus ? fields[4] : "";
    }

    static Pace held(long limit) {
        return new Pace(Long.toString(limit), "held");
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
