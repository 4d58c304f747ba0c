# shellcheck shell=bash
# Redis from Debian, and Valkey from conda-forge. `run` sources this file.
HOSTS+=(redis)

redis_require() {
    :
}

redis_lint() {
    :
}

# Debian's server is a link to a program in redis-tools, which starts no service.
redis_prepare() {
    require_packages "${BENCH_PACKAGES[@]}" python3 python3-pytest python3-redis redis-tools
    configure redis -DCMAKE_BUILD_TYPE=Release -DTIDEGATE_HOSTS=redis -DTIDEGATE_WERROR=ON \
        -DTIDEGATE_TESTS=ON
    build redis tidegate_redis tidegate_cli adaptive.so classic.so redis_load
}

redis_python() {
    TIDEGATE_BUILD=$ROOT/build/redis PYTHONPATH=$ROOT/tests/e2e:$ROOT/tests/hosts /usr/bin/python3 -u "$@"
}

redis_test() {
    local valkey=$ROOT/build/valkey

    redis_prepare
    if [[ ! -x $valkey/bin/valkey-server ]]; then
        command -v micromamba >/dev/null ||
            fail "Valkey comes from conda-forge, so this needs micromamba on PATH"
        say "installing valkey-server from conda-forge into build/valkey"
        quietly micromamba create -y -p "$valkey" -c conda-forge valkey-server ||
            fail "could not install Valkey"
    fi
    VALKEY_PREFIX=$valkey redis_python -m pytest -q "$ROOT/tests/hosts/redis"
}

redis_bench() {
    redis_prepare
    redis_python "$ROOT/tests/hosts/redis/bench.py"
}
