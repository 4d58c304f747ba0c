#!/bin/sh
# Cargo's compiler for this crate alone. `cargo clippy` would check all of Lance a second time.
exec clippy-driver "$@" -D warnings
