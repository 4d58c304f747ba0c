import java.net.InetAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.hdfs.server.namenode.AuditLogger;

/** Makes each call about one path take half a millisecond of its handler. */
public final class CostlyAudit implements AuditLogger {
    static final String PATH = "/costly";

    @Override
    public void initialize(Configuration conf) {}

    @Override
    public void logAuditEvent(boolean succeeded, String user, InetAddress address, String command,
            String source, String destination, FileStatus status) {
        if (PATH.equals(source)) {
            Work.spend(500);
        }
    }
}
