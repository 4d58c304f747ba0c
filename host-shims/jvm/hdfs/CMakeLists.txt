set(TIDEGATE_HDFS_JARS ${PROJECT_SOURCE_DIR}/build/jars/hadoop-3.3.6 CACHE PATH
    "A folder with Hadoop's jars, such as $HADOOP_HOME/share/hadoop")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.java)
tidegate_add_jar(hdfs JARS ${TIDEGATE_HDFS_JARS} SOURCES ${sources})
