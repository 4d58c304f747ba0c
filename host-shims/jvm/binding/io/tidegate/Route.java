package io.tidegate;

/** A router's answer. */
public final class Route {
    /** "send", "queue" or "reject". */
    public final String routing;
    /** Empty if none was chosen. */
    public final String backend;
    /** Why it was rejected. */
    public final String reason;

    Route(String[] fields) {
        routing = fields[0];
        backend = fields[1];
        reason = fields[2];
    }

    public boolean isSend() {
        return routing.equals("send");
    }
}
