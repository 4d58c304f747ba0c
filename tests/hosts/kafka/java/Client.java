import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;
import kafka.tools.StorageTool;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.DescribeConfigsOptions;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.config.ConfigResource;

/** Client SERVERS: Kafka's own clients and JMX for the tests, a JSON line in and a JSON line out. */
public final class Client {
    private static final ObjectMapper JSON = new ObjectMapper();

    private final String clusterId = Uuid.randomUuid().toString();
    private final Map<String, Feed> feeds = new HashMap<>();
    private final Map<String, JMXConnector> connectors = new HashMap<>();
    private final String servers;
    private Admin admin;
    private JsonNode request;

    private Client(String servers) {
        this.servers = servers;
    }

    public static void main(String[] arguments) throws IOException {
        Client client = new Client(arguments[0]);
        var lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null; ) {
            Map<String, Object> answer = new HashMap<>();
            try {
                client.request = JSON.readTree(line);
                answer.put("value", client.serve());
            } catch (Exception failure) {
                answer.put("error", failure.toString());
            }
            System.out.println(JSON.writeValueAsString(answer));
        }
        System.exit(0);
    }

    private Object serve() throws Exception {
        Feed feed = feeds.get(text("topic"));
        switch (text("op")) {
            case "format":
                return StorageTool.execute(
                    new String[] {"format", "-t", clusterId, "-c", text("file")}, System.err);
            case "brokers":
                return ids(List.copyOf(admin().describeCluster().nodes().get()));
            case "create":
                return create();
            case "fill":
                feed.fill(request.get("records").asInt());
                return null;
            case "produce":
                feed.setRate(request.get("rate").asInt());
                return null;
            case "counts":
                return feed.counts();
            case "latencies":
                return feed.takeLatencies();
            case "read_back":
                return feed.readBack(text("client_id"), text("rack"));
            case "move":
                return move();
            case "moves":
                return admin().listPartitionReassignments().reassignments().get().size();
            case "isr":
                return ids(admin().describeTopics(List.of(text("topic"))).allTopicNames().get()
                    .get(text("topic")).partitions().get(0).isr());
            case "settings":
                return settings();
            case "alter":
                var how = request.hasNonNull("value") ? AlterConfigOp.OpType.SET : AlterConfigOp.OpType.DELETE;
                var change = new AlterConfigOp(new ConfigEntry(text("key"), text("value")), how);
                return admin().incrementalAlterConfigs(Map.of(resource(), List.of(change))).all().get();
            case "attribute":
                return connector().getMBeanServerConnection()
                    .getAttribute(new ObjectName(text("bean")), text("name"));
            case "invoke":
                return connector().getMBeanServerConnection().invoke(new ObjectName(text("bean")),
                    text("name"), new Object[] {text("argument")}, new String[] {"java.lang.String"});
            default:
                throw new IllegalArgumentException(text("op"));
        }
    }

    private Object create() throws Exception {
        Map<Integer, List<Integer>> layout = new HashMap<>();
        request.get("layout").forEach(replicas -> layout.put(layout.size(), ids(replicas)));
        var topic = new NewTopic(text("topic"), layout).configs(Map.of("compression.type", text("compression")));
        admin().createTopics(List.of(topic)).all().get();
        feeds.put(text("topic"), new Feed(servers, text("topic"), request.get("record_bytes").asInt(),
            request.get("batch_bytes").asInt()));
        return null;
    }

    /** With no target, it cancels. */
    private Object move() throws Exception {
        var target = Optional.of(ids(request.path("to"))).filter(ids -> !ids.isEmpty());
        return admin().alterPartitionReassignments(
            Map.of(new TopicPartition(text("topic"), 0), target.map(NewPartitionReassignment::new))).all().get();
    }

    /** Those set on the resource itself, as they were written. */
    private Object settings() throws Exception {
        Map<String, String> found = new TreeMap<>();
        admin().describeConfigs(List.of(resource()), new DescribeConfigsOptions().includeSynonyms(true))
            .all().get().get(resource()).entries().stream().flatMap(entry -> entry.synonyms().stream())
            .filter(synonym -> synonym.source().name().equals("DYNAMIC_" + text("type") + "_CONFIG"))
            .forEach(synonym -> found.put(synonym.name(), synonym.value()));
        return found;
    }

    private ConfigResource resource() {
        return new ConfigResource(ConfigResource.Type.valueOf(text("type")), text("name"));
    }

    private Admin admin() {
        if (admin == null) {
            admin = Admin.create(Map.of("bootstrap.servers", servers));
        }
        return admin;
    }

    private JMXConnector connector() throws IOException {
        if (!connectors.containsKey(text("pid"))) {
            connectors.put(text("pid"), JMXConnectorFactory.connect(
                new JMXServiceURL("service:jmx:rmi:///jndi/rmi://127.0.0.1:" + text("port") + "/jmxrmi")));
        }
        return connectors.get(text("pid"));
    }

    private String text(String key) {
        return request.path(key).asText("");
    }

    private static List<Integer> ids(List<Node> nodes) {
        return nodes.stream().map(Node::id).sorted().toList();
    }

    private static List<Integer> ids(JsonNode array) {
        List<Integer> ids = new ArrayList<>();
        array.forEach(id -> ids.add(id.asInt()));
        return ids;
    }
}
