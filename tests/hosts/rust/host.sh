# shellcheck shell=bash
# The Rust crate, and the example on differential dataflow.
HOSTS+=(rust)

# shellcheck source=/dev/null
source "$ROOT/tests/hosts/rust/toolchain.sh"

rust_require() {
    :
}

# `./run lint` needs no Rust, so rust_test runs clippy and rustfmt.
rust_lint() {
    :
}

rust_test() (
    require_packages "${BUILD_PACKAGES[@]}" python3 python3-pytest git ca-certificates
    require_rust rust
    install_for_rust rust -DTIDEGATE_COMMAND=OFF
    for crate in host-shims/rust/tidegate examples/dataflow tests/hosts/rust/bench; do
        lint_crate "$ROOT/$crate" || fail "lint failed in $crate"
    done
    for crate in host-shims/rust/tidegate examples/dataflow; do
        cargo test --manifest-path "$ROOT/$crate/Cargo.toml" --quiet --locked
    done
    /usr/bin/python3 -m pytest -q "$ROOT/tests/hosts/rust"
)

rust_bench() (
    local bench=$ROOT/tests/hosts/rust/bench prefix=$ROOT/build/bench/prefix
    local in_c=$ROOT/build/bench/route_in_c.o

    require_rust bench/rust
    quietly cmake --install "$ROOT/build/bench" --prefix "$prefix" || fail "could not install"
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
    # Rust calls a shared library with no PLT, so C gets the same advantage.
    cc -O3 -fPIC -fno-plt -I"$ROOT/include" -c "$bench/route_in_c.c" -o "$in_c"
    rm -rf "$CARGO_TARGET_DIR" # cargo would not notice a new object
    cargo rustc --manifest-path "$bench/Cargo.toml" --quiet --locked --release -- -Clink-arg="$in_c"
    "$CARGO_TARGET_DIR/release/tidegate-bench" "$ROOT/conf/canary.conf"
)
