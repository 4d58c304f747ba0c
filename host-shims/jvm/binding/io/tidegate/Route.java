package io.tidegate;

/** A router's answer. */
public final class Route {
    /** "send", "queue" or "reject"; or "unavailable" from a {@link Router} that lacks its rules. */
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

    static Route unavailable(String reason) {
        return new Route("unavailable", "", reason);
    }

    public boolean isSend() {
        return routing.equals("send");
    }

    public boolean isRejected() {
        return routing.equals("reject");
    }

    public boolean isQueued() {
        return routing.equals("queue");
    }
}
