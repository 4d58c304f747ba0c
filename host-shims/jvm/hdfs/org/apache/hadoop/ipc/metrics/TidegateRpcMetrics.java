package org.apache.hadoop.ipc.metrics;

import org.apache.hadoop.metrics2.lib.MutableRate;

/** Outside this package, Hadoop gives the queue time only through a cache that is seconds old. */
public final class TidegateRpcMetrics {
    private TidegateRpcMetrics() {}

    public static MutableRate queueTime(RpcMetrics metrics) {
        return metrics.rpcQueueTime;
    }
}
