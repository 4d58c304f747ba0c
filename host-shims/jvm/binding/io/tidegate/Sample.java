package io.tidegate;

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

    Sample(String metric, String help, boolean isCounter, double value) {
        this.metric = metric;
        this.help = help;
        this.isCounter = isCounter;
        this.value = value;
    }

    /** A gauge of 1 or 0. */
    public Sample(String metric, String help, boolean isTrue) {
        this(metric, help, false, isTrue ? 1 : 0);
    }

    /** A gauge. */
    public Sample(String metric, String help, double value) {
        this(metric, help, false, value);
    }

    public static Sample counter(String metric, String help, double value) {
        return new Sample(metric, help, true, value);
    }

    /** For registries with no labels: their values follow, as in "tidegate_monitor_limit.copy". */
    public String flatName() {
        return labels.isEmpty() ? metric : metric + "." + String.join(".", labels.values());
    }
}
