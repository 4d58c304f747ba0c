#!/bin/bash
# configure.sh SOURCE FOLDER runs nginx's configure in FOLDER, since SOURCE may be read-only.
set -euo pipefail

mkdir -p "$2"
cd "$2"
ln -sf "$1/auto" "$1/src" .

# Debian lists the flags that its nginx was built with.
NGX_CONF_FLAGS=(--with-compat)
# shellcheck source=/dev/null
[[ ! -e $1/conf_flags ]] || source "$1/conf_flags"
sh "$1/configure" "${NGX_CONF_FLAGS[@]}"
