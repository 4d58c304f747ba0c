# shellcheck shell=bash
# `./run soak`. `run` sources this file.

run_soak() {
    # With fewer samples, work that was in flight could pass for growth.
    [[ $# -le 1 && ${1-30} =~ ^[1-9][0-9]*$ && ${1-30} -ge 5 ]] ||
        misused "soak takes a whole number of minutes, at least 5"
    require_packages "${BUILD_PACKAGES[@]}" python3
    configure soak
    build soak tidegate_cli
    TIDEGATE_BUILD=$ROOT/build/soak PYTHONPATH=$ROOT/tests/e2e \
        /usr/bin/python3 -u "$ROOT/tests/soak" "${1-30}"
}
