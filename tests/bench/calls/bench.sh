# shellcheck shell=bash
# `./run bench calls`. PARTS in the environment lists the parts to run.

bench_calls() {
    local build=$ROOT/build/calls

    postgres_require
    require_packages "${SERVE_BENCH_PACKAGES[@]}" default-jdk-headless python3-redis redis-tools
    require_unpacked nginx usr/sbin/nginx
    configure calls -DCMAKE_BUILD_TYPE=Release -DTIDEGATE_TESTS=ON \
        "-DTIDEGATE_HOSTS=postgres;redis;java" "-DTIDEGATE_PG_CONFIG=$(command -v pg_config)"
    build calls bench_calls calls_in_c empty_jni tidegate_{cli,jni,postgres,redis}
    javac -Xlint:all -Werror -encoding UTF-8 -d "$build/classes" \
        "$ROOT"/host-shims/jvm/binding/io/tidegate/*.java "$ROOT/tests/bench/calls/Calls.java"
    PATH=$ROOT/build/nginx:$PATH TIDEGATE_BUILD=$build PG_TREE=$POSTGRES_DEBIAN \
        PG_CONFIG=$(command -v pg_config) \
        PYTHONPATH=$(printf '%s:' "$ROOT"/tests/{e2e,bench/serve,hosts/postgres})$ROOT/tests/hosts/redis \
        /usr/bin/python3 -u "$ROOT/tests/bench/calls"
}
