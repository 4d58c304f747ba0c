package io.tidegate;

import java.util.LinkedHashMap;
import java.util.Map;

/** What a monitor is told on one tick. NaN is a missing reading. */
public final class Readings {
    public double signal = Double.NaN;
    public double override = Double.NaN;
    public double used = Double.NaN;
    public double demand = Double.NaN;
    public double remaining = Double.NaN;
    public double quotaUse = Double.NaN;
    /** Up to seven further signals, by name. */
    public final Map<String, Double> signals = new LinkedHashMap<>();

    /** A mean time. With no requests it is the signal, which tells an idle daemon from a stuck one. */
    public double mean(double totalMs, double requests) {
        return requests == 0 ? signal : totalMs / requests;
    }
}
