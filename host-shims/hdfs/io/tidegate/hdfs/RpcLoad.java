package io.tidegate.hdfs;

import io.tidegate.Readings;
import java.lang.management.ManagementFactory;
import javax.management.JMException;
import javax.management.ObjectName;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.server.namenode.NameNodeRpcServer;
import org.apache.hadoop.ipc.Server;

/** The load on the clients' RPC port. Times are in milliseconds, whatever the metrics' unit. */
final class RpcLoad {
    private final Server server;
    private long readAt = System.nanoTime();
    private long calls;
    private double sampledCalls;

    RpcLoad(NameNode nameNode) {
        server = ((NameNodeRpcServer) nameNode.getRpcServer()).getClientRpcServer();
    }

    /** False if Hadoop's cache has only what was read last time. */
    boolean read(Readings readings) throws JMException {
        long now = System.nanoTime();
        double milliseconds = (now - readAt) / 1e6;
        // Unlike the bean's counts this is never cached, so it can tell idle from not yet known.
        long finished = server.getRpcMetrics().getTotalRequests() - calls;
        double sampled = attribute("RpcQueueTimeNumOps");
        if (finished == 0) {
            // The bean repeats its last mean. If calls are waiting, none has moved all this while.
            readings.signal = server.getCallQueueLen() > 0 ? milliseconds : 0;
            readings.override = readings.signal;
        } else if (sampled == sampledCalls) {
            return false;
        } else {
            double unit = server.getRpcMetrics().getMetricsTimeUnit().toNanos(1) / 1e6;
            readings.signal = attribute("RpcQueueTimeAvgTime") * unit;
            readings.override = attribute("RpcProcessingTimeAvgTime") * unit;
        }
        readings.demand = finished * 1000 / milliseconds;
        readAt = now;
        calls += finished;
        sampledCalls = sampled;
        return true;
    }

    private double attribute(String name) throws JMException {
        ObjectName bean =
            new ObjectName("Hadoop:service=NameNode,name=" + server.getRpcMetrics().name());
        return ((Number) ManagementFactory.getPlatformMBeanServer().getAttribute(bean, name))
            .doubleValue();
    }
}
