package io.tidegate;

/** A router's answer. */
public final class Route {
    /** "send", "queue" or "reject". */
    public final String routing;
    /** Empty if none was chosen. */
    public final String backend;
    /** Why it was rejected. */
    public final String reason;

    Route(String routing, String backend, String reason) {
        this.routing = routing;
        this.backend = backend;
        this.reason = reason;
    }

    public boolean isSend() {
        return routing.equals("send");
    }
}
