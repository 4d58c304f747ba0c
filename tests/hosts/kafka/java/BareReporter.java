import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.metrics.MetricsReporter;

/** BareReporter KEY=VALUE...: the shim with those broker settings, until its input ends. */
public final class BareReporter {
    private BareReporter() {}

    public static void main(String[] arguments) throws Exception {
        Map<String, String> settings = new HashMap<>(Map.of("process.roles", "broker", "node.id", "1"));
        for (String argument : arguments) {
            String[] pair = argument.split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        Object reporter = Class.forName("io.tidegate.kafka.Reporter").getConstructor().newInstance();
        ((MetricsReporter) reporter).configure(settings);
        System.in.read();
    }
}
