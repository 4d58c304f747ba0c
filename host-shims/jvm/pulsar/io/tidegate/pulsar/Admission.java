package io.tidegate.pulsar;

import io.tidegate.Log;
import io.tidegate.Route;
import io.tidegate.Router;
import java.util.concurrent.CompletableFuture;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.common.naming.TopicName;

/** Describes requests to the router named `admission`. */
final class Admission {
    private static final String[] ATTRIBUTES = {
        "command", "kind", "role", "client_version", "scheme", "tenant", "namespace"
    };

    final Openings openings = new Openings();
    private final PulsarService pulsar;
    private final Router router;
    private volatile String fault;

    Admission(PulsarService pulsar, Library library) {
        this.pulsar = pulsar;
        router = new Router(library.tidegate, "admission", Library.record("tidegate.router"), Library::log);
        library.repeat(router::sweep);
    }

    /** Null means that no rule concerns it. {@link Router#route} explains `release`. */
    Route route(Request request, String role, String clientVersion, CompletableFuture<String> release) {
        TopicName topic = request.topic();
        // The broker is its own client on these, and needs them to load a topic or end a transaction.
        if (topic != null && pulsar.getBrokerService().isSystemTopic(topic)) {
            return null;
        }
        String[] values = {
            request.command().attribute,
            request.isScalable() ? "scalable" : "legacy",
            role,
            clientVersion,
            topic == null ? null : topic.getDomain().value(),
            topic == null ? null : topic.getTenant(),
            topic == null ? null : topic.getNamespace()
        };
        return router.route(ATTRIBUTES, values, release);
    }

    /** Null while the rules decide every request. */
    String whyIdle() {
        return fault != null ? fault : router.whyIdle();
    }

    /** Some connection escapes the rules, for a reason that no check at the start could find. */
    synchronized void noteFault(String problem) {
        if (fault == null) {
            fault = problem;
            Library.log(Log.Level.ERROR, problem);
        }
    }

    boolean hasFault() {
        return fault != null;
    }

    /** What a client is told when its request is neither sent nor held. */
    static String explain(Route route) {
        if (route.isQueued()) {
            return aboutBackend(route, "not ready; try again");
        }
        if (!route.isRejected()) {
            return "tidegate: " + route.reason + "; try again";
        }
        return route.backend.isEmpty() ? "tidegate: " + route.reason : aboutBackend(route, route.reason);
    }

    static String aboutBackend(Route route, String news) {
        return "tidegate: backend " + route.backend + ": " + news;
    }
}
