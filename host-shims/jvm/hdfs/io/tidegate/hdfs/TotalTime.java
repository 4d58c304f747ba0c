package io.tidegate.hdfs;

import java.util.concurrent.TimeUnit;
import org.apache.hadoop.metrics2.lib.MutableRate;
import org.apache.hadoop.metrics2.util.SampleStat;

/**
 * A running total of one of Hadoop's times, which Hadoop starts afresh whenever it publishes them.
 * Reading it here disturbs nothing. Calls between the last read and such a start are lost.
 *
 * <p>Hadoop rounds each call's time down to its unit, so that a call of 0.9 ms would read as none.
 * This total rounds each up.
 */
final class TotalTime {
    private final MutableRate rate;
    private final double unitMs;
    private long seenCount;
    private double seenSum;
    private double total;

    TotalTime(MutableRate rate, TimeUnit unit) {
        this.rate = rate;
        unitMs = unit.toNanos(1) / 1e6;
    }

    double milliseconds() {
        long count;
        double sum;
        synchronized (rate) {
            SampleStat stat = rate.lastStat();
            count = stat.numSamples();
            sum = count * (stat.mean() + 1);
        }
        boolean isAfresh = count < seenCount || count == seenCount && sum != seenSum;
        total += isAfresh ? sum : Math.max(0, sum - seenSum);
        seenCount = count;
        seenSum = sum;
        return total * unitMs;
    }
}
