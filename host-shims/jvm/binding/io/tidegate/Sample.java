package io.tidegate;

import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;

/** One value of one metric. */
public final class Sample {
    public final String metric;
    public final String help;
    public final boolean isCounter;
    /** NaN for a missing reading. */
    public final double value;
    public final Map<String, String> labels = new LinkedHashMap<>();

    Sample(Iterator<String> fields) {
        metric = fields.next();
        help = fields.next();
        isCounter = fields.next().equals("counter");
        value = Double.longBitsToDouble(Long.parseLong(fields.next()));
        for (int count = Integer.parseInt(fields.next()); count > 0; count--) {
            labels.put(fields.next(), fields.next());
        }
    }

    public Sample(String metric, String help, boolean isTrue) {
        this.metric = metric;
        this.help = help;
        isCounter = false;
        value = isTrue ? 1 : 0;
    }

    /** For registries with no labels: their values follow, as in "tidegate_monitor_limit.copy". */
    public String flatName() {
        return labels.isEmpty() ? metric : metric + "." + String.join(".", labels.values());
    }
}
