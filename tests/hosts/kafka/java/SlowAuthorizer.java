import static org.apache.kafka.common.acl.AclOperation.WRITE;

import java.util.List;
import org.apache.kafka.metadata.authorizer.StandardAuthorizer;
import org.apache.kafka.server.authorizer.Action;
import org.apache.kafka.server.authorizer.AuthorizableRequestContext;
import org.apache.kafka.server.authorizer.AuthorizationResult;

/**
 * Kafka's own, but a request about the topic "stuck" holds its handler for three seconds, and a
 * write to the topic "costly" takes it a millisecond of work.
 */
public final class SlowAuthorizer extends StandardAuthorizer {
    @Override
    public List<AuthorizationResult> authorize(AuthorizableRequestContext context, List<Action> actions) {
        if (actions.stream().anyMatch(action -> isOn(action, "costly") && action.operation() == WRITE)) {
            Work.spend(1000);
        } else if (actions.stream().anyMatch(action -> isOn(action, "stuck"))) {
            try {
                Thread.sleep(3000);
            } catch (InterruptedException interrupted) {
                Thread.currentThread().interrupt();
            }
        }
        return super.authorize(context, actions);
    }

    private static boolean isOn(Action action, String topic) {
        return action.resourcePattern().name().equals(topic);
    }
}
