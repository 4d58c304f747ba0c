# shellcheck shell=bash
# Kafka from Maven Central. `run` sources this file.
HOSTS+=(kafka)

# shellcheck source=tests/hosts/java.sh
source "$ROOT/tests/hosts/java.sh"

KAFKA_VERSION=4.4.0

kafka_require() {
    java_require
    require_jars kafka "org.apache.kafka:kafka_2.13:$KAFKA_VERSION" org.slf4j:slf4j-simple:1.7.36
}

# javac, with every warning as an error, is the linter.
kafka_lint() {
    build lint tidegate_kafka
}

kafka_prepare() {
    kafka_require
    configure kafka -DCMAKE_BUILD_TYPE=Release -DTIDEGATE_HOSTS=kafka -DTIDEGATE_WERROR=ON
    build kafka tidegate_kafka tidegate_cli
    quietly javac -J-XX:TieredStopAtLevel=1 -proc:none -Xlint:all,-path -Werror \
        -cp "$ROOT/build/jars/kafka/*" -d "$ROOT/build/kafka/test-classes" \
        "$ROOT"/tests/hosts/{Work,kafka/java/*}.java || fail "could not compile the tests' clients"
}

kafka_python() {
    TIDEGATE_BUILD=$ROOT/build/kafka PYTHONPATH=$ROOT/tests/e2e:$ROOT/tests/hosts /usr/bin/python3 -u "$@"
}

kafka_test() {
    kafka_prepare
    kafka_python -m pytest -q "$ROOT/tests/hosts/kafka"
}

kafka_bench() {
    kafka_prepare
    kafka_python "$ROOT/tests/hosts/kafka/bench.py"
}
