package io.tidegate.hdfs;

import static org.apache.hadoop.hdfs.DFSConfigKeys.DFS_NAMENODE_DECOMMISSION_MONITOR_CLASS;
import static org.apache.hadoop.hdfs.DFSConfigKeys.DFS_NAMENODE_PLUGINS_KEY;

import io.tidegate.Bean;
import io.tidegate.Log;
import io.tidegate.Pacing;
import io.tidegate.Tidegate;
import io.tidegate.Timers;
import java.net.URI;
import java.net.URL;
import java.nio.file.Paths;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.server.namenode.Namesystem;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.util.Daemon;
import org.apache.hadoop.util.ServicePlugin;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Starts and stops tidegate with the NameNode. */
public final class NameNodePlugin implements ServicePlugin {
    private static final String FILE_KEY = "dfs.namenode.decommission.tidegate.file";
    private static final String MONITOR = "decommission";
    private static final String MONITOR_CLASS =
        "org.apache.hadoop.hdfs.server.blockmanagement.TidegateMonitor";
    private static final String SOURCE = "Tidegate";
    private static final Logger LOG = LoggerFactory.getLogger(NameNodePlugin.class);
    /** Hadoop builds the plugin and the monitor apart, and gives neither a way to the other. */
    private static final Map<Namesystem, Pacer> PACERS = new ConcurrentHashMap<>();

    private final ScheduledExecutorService watcher =
        Executors.newSingleThreadScheduledExecutor(new Daemon.DaemonFactory());
    private Namesystem namesystem;
    private Tidegate tidegate;
    private Bean bean;

    public static boolean isListedIn(Configuration conf) {
        return conf.getTrimmedStringCollection(DFS_NAMENODE_PLUGINS_KEY)
            .contains(NameNodePlugin.class.getName());
    }

    /** Null unless the plugin is running. */
    public static Pacer pacerOf(Namesystem namesystem) {
        return PACERS.get(namesystem);
    }

    /** The NameNode logs whatever this throws, and goes on. */
    @Override
    public synchronized void start(Object service) {
        NameNode nameNode = (NameNode) service;
        Configuration conf = nameNode.getConf();
        if (!MONITOR_CLASS.equals(conf.getTrimmed(DFS_NAMENODE_DECOMMISSION_MONITOR_CLASS))) {
            LOG.error("tidegate paces nothing: set {} to {}",
                DFS_NAMENODE_DECOMMISSION_MONITOR_CLASS, MONITOR_CLASS);
            return;
        }
        namesystem = nameNode.getNamesystem();
        int stockLimit = nameNode.getNamesystem().getBlockManager().getDatanodeManager()
            .getDatanodeAdminManager().getPendingRepLimit();
        tidegate = Tidegate.open(file(conf), stockLimit, NameNodePlugin::log);
        Pacing pacing =
            new Pacing(tidegate, MONITOR, new NamespaceRecord(nameNode), NameNodePlugin::log);
        bean = Bean.register(pacing, NameNodePlugin::log);
        Pacer pacer = new Pacer(pacing, tidegate.problem() == null, nameNode, stockLimit);
        PACERS.put(namesystem, pacer);
        DefaultMetricsSystem.instance().register(SOURCE, "The pacing of decommissions", pacer);
        pacer.start(NameNodePlugin::log);
        watcher.scheduleWithFixedDelay(Timers.surviving(pacing::refresh, NameNodePlugin::log),
            500, 500, TimeUnit.MILLISECONDS);
    }

    @Override
    public synchronized void stop() {
        watcher.shutdown();
        if (bean != null) {
            Optional.ofNullable(PACERS.remove(namesystem)).ifPresent(Pacer::stop);
            DefaultMetricsSystem.instance().unregisterSource(SOURCE);
            bean.close();
            tidegate.close();
        }
    }

    @Override
    public void close() {
        stop();
    }

    private static String file(Configuration conf) {
        String named = conf.getTrimmed(FILE_KEY, "");
        if (!named.isEmpty()) {
            return named;
        }
        URL site = conf.getResource("hdfs-site.xml");
        if (site == null || !site.getProtocol().equals("file")) {
            // The library refuses this, and the limit record still holds.
            LOG.error("hdfs-site.xml is not a file, so set {}", FILE_KEY);
            return "";
        }
        return Paths.get(URI.create(site.toString())).resolveSibling("tidegate.conf").toString();
    }

    private static void log(Log.Level level, String line) {
        if (level == Log.Level.ERROR) {
            LOG.error("{}", line);
        } else if (level == Log.Level.WARNING) {
            LOG.warn("{}", line);
        } else {
            LOG.info("{}", line);
        }
    }
}
