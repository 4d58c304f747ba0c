# shellcheck shell=bash
# Branch coverage of the shipped policy and of libtidegate. `run` sources this file.

# It leaves a page for each source file in build/coverage/report.
run_coverage() {
    local folder=$ROOT/build/coverage part

    (($# == 0)) || misused "coverage takes no arguments"
    require_packages "${TEST_PACKAGES[@]}" gcovr
    require_prometheus
    cd "$ROOT" || exit
    build_for_tests coverage -DCMAKE_BUILD_TYPE=Debug \
        "-DCMAKE_C_FLAGS=--coverage -fprofile-update=atomic"
    find "$folder" -name '*.gcda' -delete
    unit_tests coverage
    # The limits' cap on time is for an optimised build.
    TIDEGATE_BUILD=$folder /usr/bin/python3 -m pytest -q tests/e2e \
        --ignore tests/e2e/test_limits.py

    for part in plugin lib; do
        mkdir -p "$folder/report/$part"
        echo "$part"
        gcovr --root "$ROOT" --filter "$ROOT/$part/" --print-summary \
            --html-details "$folder/report/$part/index.html" "$folder/$part"
    done
}
