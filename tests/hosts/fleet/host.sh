# shellcheck shell=bash
# A fleet of daemons on etcd, for ./run. Installing etcd would start a server, so it is only unpacked.
HOSTS+=(fleet)

fleet_require() {
    require_packages "${BUILD_PACKAGES[@]}"
}

fleet_lint() {
    :
}

# fleet_python BUILD ARGUMENT... runs Python with etcd and build/BUILD at hand.
fleet_python() {
    require_packages python3 python3-pytest python3-pytest-xdist curl openssl iproute2 util-linux
    require_unpacked etcd-server usr/bin/etcd
    TIDEGATE_BUILD=$ROOT/build/$1 PYTHONPATH=$ROOT/tests/e2e /usr/bin/python3 -u "${@:2}"
}

fleet_test() {
    require_packages "${BENCH_PACKAGES[@]}"
    configure test -DTIDEGATE_WERROR=ON -DTIDEGATE_TESTS=ON
    build test
    # The tests mostly wait, so more files run at once than there are cores.
    fleet_python test -m pytest -q --numprocesses 3 --dist loadfile "$ROOT/tests/hosts/fleet"
}

fleet_bench() {
    fleet_python bench "$ROOT/tests/hosts/fleet/bench.py"
}
