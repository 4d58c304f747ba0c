# shellcheck shell=bash
# `./run bench jobs`. PARTS in the environment lists the parts to run.

bench_jobs() {
    postgres_require
    require_packages cpulimit pv
    postgres_python_debian -u "$ROOT/tests/bench/jobs"
}
