# shellcheck shell=bash
# `./run abi`: holds the tree to the releases in releases/.
#
# compare.py checks each release's types, functions, constants, soname and symbol versions against
# today's. Additions pass once TIDEGATE_ABI_MINOR is raised, and new members must leave no padding.
# The tests then run each release's policies and a host, and read its store, both on today's library
# and on one in which every size-first struct has grown.
#
# To grow a struct, append the member and handle it as lib/util/sized.h says. To freeze a new minor,
# give it a folder like releases/1.0: its headers, its example policy and a store that it wrote.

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
