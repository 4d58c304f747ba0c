# shellcheck shell=bash
# `./run abi`: holds the tree to the releases in releases/.

run_abi() {
    (($# == 0)) || misused "abi takes no arguments"
    require_packages "${BENCH_PACKAGES[@]}" python3 python3-pytest g++ abigail-tools
    cd "$ROOT" || return
    configure test -DTIDEGATE_WERROR=ON -DTIDEGATE_TESTS=ON
    build test tidegate_cli tidegate_adaptive tidegate_classic
    /usr/bin/python3 tests/abi/compare.py include build/test/lib/libtidegate.so ||
        fail "the ABI is not compatible; see docs/policies.md#compatibility"
    TIDEGATE_BUILD=$ROOT/build/test PYTHONPATH=$ROOT/tests/e2e /usr/bin/python3 -m pytest -q tests/abi
}
