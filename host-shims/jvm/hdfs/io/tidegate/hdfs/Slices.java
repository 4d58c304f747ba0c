package io.tidegate.hdfs;

import static org.apache.hadoop.hdfs.DFSConfigKeys.DFS_NAMENODE_DECOMMISSION_INTERVAL_DEFAULT;
import static org.apache.hadoop.hdfs.DFSConfigKeys.DFS_NAMENODE_DECOMMISSION_INTERVAL_KEY;
import static org.apache.hadoop.hdfs.DFSConfigKeys.DFS_NAMENODE_REDUNDANCY_INTERVAL_SECONDS_DEFAULT;
import static org.apache.hadoop.hdfs.DFSConfigKeys.DFS_NAMENODE_REDUNDANCY_INTERVAL_SECONDS_KEY;

import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;

/**
 * Hadoop's interval between runs, cut into slices that each release a part of the limit. Released
 * together, the blocks would be copied at full speed, and a lower limit would make the clients' wait
 * rarer but no shorter.
 *
 * <p>The library's token bucket cannot do this. Its rates are whole units a second, it keeps only
 * 20 ms of credit, and a job must be held at its fallback even when the native library cannot load.
 */
public final class Slices {
    private static final int MOST = 10;

    final int count;
    private final long intervalNanos;
    private long earnedAt = System.nanoTime();
    /** In blocks. What a slice could not release is kept, up to the whole limit. */
    private double credit;

    /** A slice is no shorter than the time between Hadoop's handing out of copies. */
    public Slices(Configuration conf) {
        intervalNanos = conf.getTimeDuration(DFS_NAMENODE_DECOMMISSION_INTERVAL_KEY,
            DFS_NAMENODE_DECOMMISSION_INTERVAL_DEFAULT, TimeUnit.SECONDS, TimeUnit.NANOSECONDS);
        long handOutNanos = conf.getTimeDuration(DFS_NAMENODE_REDUNDANCY_INTERVAL_SECONDS_KEY,
            DFS_NAMENODE_REDUNDANCY_INTERVAL_SECONDS_DEFAULT, TimeUnit.SECONDS, TimeUnit.NANOSECONDS);
        count = (int) Math.max(1, Math.min(intervalNanos / Math.max(handOutNanos, 1), MOST));
    }

    public long nanos() {
        return intervalNanos / count;
    }

    /** Ends a slice. A limit of 0 also drops what was kept. */
    public void earn(int limit) {
        long now = System.nanoTime();
        credit = Math.min(credit + (double) limit * (now - earnedAt) / intervalNanos, limit);
        earnedAt = now;
    }

    /** The blocks that may be released now. */
    public int due() {
        return (int) credit;
    }

    public void spend(int blocks) {
        credit = Math.max(credit - Math.max(blocks, 0), 0);
    }
}
