package io.tidegate;

/** A monitor's answer. */
public final class Pace {
    /** 0 means do no work. */
    public final long limit;
    /** "up", "force_min", "manual" and so on. */
    public final String action;

    Pace(String[] fields) {
        limit = Long.parseLong(fields[0]);
        action = fields[1];
    }

    /** False while the monitor is off or only observes, and no operator has set a limit. */
    public boolean isActive() {
        return !action.equals("off") && !action.equals("observe");
    }
}
