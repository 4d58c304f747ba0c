# shellcheck shell=bash
# The oldest Hadoop that the shim supports, and the newest. `run` sources this file.
HOSTS+=(hdfs)
HADOOP_VERSIONS=(3.3.6 3.5.0)

# shellcheck source=tests/hosts/java.sh
source "$ROOT/tests/hosts/java.sh"

require_hadoop() {
    require_jars "hadoop-$1" org.apache.hadoop:hadoop-{common,hdfs,hdfs-client}:"$1"
}

# One jar, built against the oldest, serves them all.
hdfs_require() {
    java_require
    require_hadoop "${HADOOP_VERSIONS[0]}"
}

# javac's warnings are errors in hdfs_prepare.
hdfs_lint() {
    :
}

hdfs_prepare() {
    hdfs_require
    require_hadoop "${HADOOP_VERSIONS[-1]}"
    configure hdfs -DCMAKE_BUILD_TYPE=Release -DTIDEGATE_HOSTS=hdfs -DTIDEGATE_WERROR=ON
    build hdfs tidegate_hdfs
    javac -Xlint:all,-path -Werror -proc:none -d "$ROOT/build/hdfs/test-classes" \
        -cp "$ROOT/build/hdfs/share/java/*:$ROOT/build/jars/hadoop-${HADOOP_VERSIONS[0]}/*" \
        "$ROOT"/tests/hosts/{Work,hdfs/*}.java
}

hdfs_python() {
    HADOOP_VERSIONS=${HADOOP_VERSIONS[*]} TIDEGATE_BUILD=$ROOT/build/hdfs \
        PYTHONPATH=$ROOT/tests/e2e:$ROOT/tests/hosts /usr/bin/python3 -u "$@"
}

hdfs_test() {
    hdfs_prepare
    hdfs_python -m pytest -q "$ROOT/tests/hosts/hdfs"
}

hdfs_bench() {
    hdfs_prepare
    hdfs_python "$ROOT/tests/hosts/hdfs/bench.py"
}
