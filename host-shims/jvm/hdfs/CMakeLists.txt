set(TIDEGATE_HDFS_JARS ${PROJECT_SOURCE_DIR}/build/jars/hadoop-3.3.6 CACHE PATH
    "A folder with Hadoop's jars, such as $HADOOP_HOME/share/hadoop")

tidegate_add_jar(hdfs JARS ${TIDEGATE_HDFS_JARS} SOURCES
  io/tidegate/hdfs/NameNodePlugin.java io/tidegate/hdfs/Pacer.java io/tidegate/hdfs/Progress.java
  io/tidegate/hdfs/NamespaceRecord.java io/tidegate/hdfs/RpcLoad.java io/tidegate/hdfs/Slices.java io/tidegate/hdfs/TotalTime.java
  org/apache/hadoop/ipc/metrics/TidegateRpcMetrics.java
  org/apache/hadoop/hdfs/server/blockmanagement/TidegateMonitor.java
  org/apache/hadoop/hdfs/server/blockmanagement/TidegateQueue.java)
