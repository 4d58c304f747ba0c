# shellcheck shell=bash
# Pulsar from Maven Central, with its own client and the last release's. `run` sources this file.
HOSTS+=(pulsar)

# shellcheck source=tests/hosts/java.sh
source "$ROOT/tests/hosts/java.sh"

PULSAR_VERSION=5.0.1
PULSAR_V4_VERSION=4.2.4
PULSAR_JDK=$ROOT/build/jdk-21

pulsar_require() {
    java_require
    require_jdk 21
    # Pulsar's poms leave these versions to its distribution. Only functions use stream storage.
    require_jars pulsar org.apache.bookkeeper:stream-storage-service-impl \
        com.fasterxml.jackson:jackson-bom:2.21.7:bom io.netty:netty-bom:4.2.19.Final:bom \
        org.apache.pulsar:pulsar-{broker,client-v5}:"$PULSAR_VERSION"
}

# javac, with every warning as an error, is the linter.
pulsar_lint() {
    build lint tidegate_pulsar
}

# pulsar_javac JARS FILE... compiles clients into build/pulsar/classes/JARS.
pulsar_javac() {
    quietly "$PULSAR_JDK/bin/javac" -J-XX:TieredStopAtLevel=1 -proc:none -Werror \
        -Xlint:all,-path,-classfile -cp "$ROOT/build/jars/$1/*" -d "$ROOT/build/pulsar/classes/$1" \
        "${@:2}" || fail "could not compile the tests' clients"
}

pulsar_prepare() {
    local java=$ROOT/tests/hosts/pulsar/java

    pulsar_require
    require_jars pulsar-v4 "org.apache.pulsar:pulsar-client:$PULSAR_V4_VERSION"
    configure pulsar -DCMAKE_BUILD_TYPE=Release -DTIDEGATE_HOSTS=pulsar -DTIDEGATE_WERROR=ON
    build pulsar tidegate_pulsar tidegate_cli
    pulsar_javac pulsar "$java"/*.java "$ROOT/tests/hosts/Work.java"
    pulsar_javac pulsar-v4 "$java"/{Driver,v4/*}.java
}

pulsar_python() {
    TIDEGATE_BUILD=$ROOT/build/pulsar PYTHONPATH=$ROOT/tests/e2e:$ROOT/tests/hosts /usr/bin/python3 -u "$@"
}

pulsar_test() {
    pulsar_prepare
    require_packages python3-pytest-xdist
    # The tests mostly wait, so two files run at once, each process with its own brokers.
    pulsar_python -m pytest -q --numprocesses=2 --dist=loadfile "$ROOT/tests/hosts/pulsar"
}

pulsar_bench() {
    pulsar_prepare
    pulsar_python "$ROOT/tests/hosts/pulsar/bench.py"
}
