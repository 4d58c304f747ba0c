# shellcheck shell=bash
# Lance from crates.io. `run` sources this file.
HOSTS+=(lance)

# shellcheck source=/dev/null
source "$ROOT/tests/hosts/rust/toolchain.sh"

LANCE_CRATE=$ROOT/host-shims/rust/tidegate-lance

lance_require() {
    :
}

# Clippy needs Lance built, so the Rust is linted by the test.
lance_lint() {
    :
}

lance_prepare() {
    require_packages "${BUILD_PACKAGES[@]}" python3 python3-pytest protobuf-compiler libprotobuf-dev
    require_rust lance
    install_for_rust lance
    say "building tidegate-lance under clippy; the first time takes ten minutes"
    RUSTC_WORKSPACE_WRAPPER=$ROOT/tests/hosts/lance/clippy.sh cargo build --quiet --locked \
        --manifest-path "$LANCE_CRATE/Cargo.toml" --bins --examples ||
        fail "could not build tidegate-lance"
}

lance_python() {
    LANCE_PROGRAMS=$CARGO_TARGET_DIR/debug TIDEGATE_BUILD=$ROOT/build/lance/prefix \
        PYTHONPATH=$ROOT/tests/e2e /usr/bin/python3 -u "$@"
}

lance_test() (
    lance_prepare
    cargo fmt --manifest-path "$LANCE_CRATE/Cargo.toml" --check || fail "rustfmt failed"
    lance_python -m pytest -q "$ROOT/tests/hosts/lance"
)

lance_bench() (
    lance_prepare
    lance_python "$ROOT/tests/hosts/lance/bench.py"
)
