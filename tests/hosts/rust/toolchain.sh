# shellcheck shell=bash
# Rust, for the hosts that are written in it.

RUST_OLDEST=1.94
RUST_CONDA=$ROOT/build/rust-conda

is_rust_usable() {
    local version

    version=$(cargo --version 2>/dev/null) || return
    version=${version#cargo }
    printf '%s\n' "$RUST_OLDEST" "${version%% *}" | sort --version-sort --check=quiet &&
        cargo clippy --version &>/dev/null && cargo fmt --version &>/dev/null
}

# require_rust NAME puts cargo, clippy and rustfmt on PATH, and cargo's output in build/NAME/target.
require_rust() {
    export CARGO_TARGET_DIR=$ROOT/build/$1/target CARGO_INCREMENTAL=0
    is_rust_usable && return
    PATH=$RUST_CONDA/bin:$PATH
    is_rust_usable && return
    command -v micromamba >/dev/null ||
        fail "this needs Rust $RUST_OLDEST with clippy and rustfmt on PATH, or micromamba to get it"
    say "installing conda-forge's rust into ${RUST_CONDA#"$ROOT"/}"
    rm -rf "$RUST_CONDA"
    quietly micromamba create -y -p "$RUST_CONDA" --override-channels -c conda-forge \
        "rust>=$RUST_OLDEST" || fail "could not install conda-forge's rust"
    hash -r
    is_rust_usable || fail "conda-forge's rust does not run"
}

# install_for_rust NAME [CMAKE_OPTION...] installs tidegate in build/NAME/prefix, where the crate's
# build and the programs that use it then find it.
install_for_rust() {
    local prefix=$ROOT/build/$1/prefix

    configure "$1/c" -DTIDEGATE_WERROR=ON -DTIDEGATE_DEMO=OFF "${@:2}"
    build "$1/c"
    quietly cmake --install "$ROOT/build/$1/c" --prefix "$prefix" || fail "could not install"
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
}

# lint_crate FOLDER [CARGO_OPTION...]
lint_crate() {
    say "rustfmt and clippy in ${1#"$ROOT"/}"
    cargo fmt --manifest-path "$1/Cargo.toml" --check &&
        cargo clippy --manifest-path "$1/Cargo.toml" --quiet --locked --all-targets "${@:2}" \
            -- -D warnings
}
