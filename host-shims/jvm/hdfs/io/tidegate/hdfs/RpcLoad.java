package io.tidegate.hdfs;

import io.tidegate.Readings;
import io.tidegate.Sensor;
import java.util.regex.Pattern;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.server.namenode.NameNodeRpcServer;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.ipc.metrics.RpcMetrics;
import org.apache.hadoop.ipc.metrics.TidegateRpcMetrics;

/** The load on the clients' RPC port. Times are in milliseconds, whatever the metrics' unit. */
final class RpcLoad {
    final Sensor sensor;
    private final Server server;
    private final TotalTime queueTime;
    private final TotalTime processingTime;
    private long callsAtRead;
    private double queueMsAtRead;
    private double processingMsAtRead;

    RpcLoad(NameNode nameNode) {
        server = ((NameNodeRpcServer) nameNode.getRpcServer()).getClientRpcServer();
        RpcMetrics metrics = server.getRpcMetrics();
        queueTime = new TotalTime(TidegateRpcMetrics.queueTime(metrics), metrics.getMetricsTimeUnit());
        processingTime = new TotalTime(metrics.getRpcProcessingTime(), metrics.getMetricsTimeUnit());
        sensor = new Sensor(
            Pattern.compile("IPC Server handler \\d+ on .*\\b" + server.getPort()), this::snapshot);
    }

    Readings read() {
        synchronized (sensor) {
            Readings readings = sensor.take();
            long calls = server.getTotalRequests();
            double queueMs = queueTime.milliseconds();
            double processingMs = processingTime.milliseconds();
            readings.override = readings.mean(processingMs - processingMsAtRead, calls - callsAtRead);
            readings.signals.put("queue_time", readings.mean(queueMs - queueMsAtRead, calls - callsAtRead));
            callsAtRead = calls;
            queueMsAtRead = queueMs;
            processingMsAtRead = processingMs;
            return readings;
        }
    }

    private Sensor.Snapshot snapshot() {
        Sensor.Snapshot snapshot = new Sensor.Snapshot();
        snapshot.requests = server.getTotalRequests();
        snapshot.waitedMs = queueTime.milliseconds() + processingTime.milliseconds();
        snapshot.hasQueue = server.getCallQueueLen() > 0;
        return snapshot;
    }
}
