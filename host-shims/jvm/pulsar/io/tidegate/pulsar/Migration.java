package io.tidegate.pulsar;

import io.tidegate.Route;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.pulsar.common.intercept.InterceptException;
import org.apache.pulsar.common.naming.TopicName;

/** Routes the admin call that migrates a topic to the scalable kind. */
final class Migration {
    private static final Pattern PATH = Pattern.compile("/admin/v2/+scalable/([^/]+/[^/]+/[^/]+)/migrate/*");

    private Migration() {}

    /**
     * The broker has yet to authenticate the caller, so there is no role. The call is never held:
     * that would take a web thread, and the drain that it waits for may need one.
     */
    static void check(ServletRequest request, Admission admission) throws InterceptException {
        if (!(request instanceof HttpServletRequest call) || !call.getMethod().equals("POST")) {
            return;
        }
        // Unlike the URI, these parts are decoded and normalised.
        Matcher path = PATH.matcher(call.getContextPath() + call.getServletPath() + call.getPathInfo());
        TopicName topic = path.matches() ? topicNamed(path.group(1)) : null;
        if (topic == null) {
            return;
        }
        Route route = admission.route(Request.migration(topic), null, null, null);
        if (route != null && !route.isSend()) {
            throw new InterceptException(
                route.isRejected() ? HttpServletResponse.SC_CONFLICT : HttpServletResponse.SC_SERVICE_UNAVAILABLE,
                Admission.explain(route));
        }
    }

    /** Null for a name that the broker will refuse by itself. */
    private static TopicName topicNamed(String name) {
        try {
            return TopicName.get(name);
        } catch (IllegalArgumentException malformed) {
            return null;
        }
    }
}
