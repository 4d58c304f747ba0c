import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** Deny SERVERS TOPIC: anyone may do anything to the topic but read its settings. */
public final class Deny {
    private Deny() {}

    public static void main(String[] arguments) throws Exception {
        var topic = new ResourcePattern(ResourceType.TOPIC, arguments[1], PatternType.LITERAL);
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
            admin.createAcls(List.of(
                rule(topic, AclOperation.ALL, AclPermissionType.ALLOW),
                rule(topic, AclOperation.DESCRIBE_CONFIGS, AclPermissionType.DENY))).all().get();
        }
    }

    private static AclBinding rule(ResourcePattern topic, AclOperation what, AclPermissionType may) {
        return new AclBinding(topic, new AccessControlEntry("User:*", "*", what, may));
    }
}
