# shellcheck shell=bash
# Checks in a minimal Debian root, which is made in a temporary folder. `run` sources this file.
SUITE=bookworm

require_root_tools() {
    ((EUID == 0)) || fail "making a Debian root needs root; run this with sudo"
    require_packages debootstrap systemd-container git python3 python3-pytest
}

# Prints this machine's own sources of Debian, the main one first.
debian_sources() {
    # shellcheck disable=SC2016 # These are apt's variables.
    apt-get indextargets --format 'deb $(REPO_URI) $(CODENAME) main' 'Origin: Debian' |
        grep " ${SUITE}\(-updates\|-security\)\? " | sort -u -k 3,3
}

# Makes $DEBIAN_ROOT, which lasts until this shell ends.
make_root() {
    local sources mirror

    sources=$(debian_sources) || fail "apt lists no source of Debian $SUITE; run apt-get update"
    read -r _ mirror _ <<<"$sources"
    ROOT_HOLDER=$(mktemp -d)
    trap 'rm -rf --one-file-system "$ROOT_HOLDER"' EXIT
    DEBIAN_ROOT=$ROOT_HOLDER/tidegate-$$
    say "making a minimal Debian root in $DEBIAN_ROOT"
    # Its mounts are private, so none outlives an interrupt.
    quietly unshare --mount debootstrap --variant=minbase "$SUITE" "$DEBIAN_ROOT" "$mirror" ||
        fail "could not make the root"

    printf '%s\n' "$sources" >"$DEBIAN_ROOT/etc/apt/sources.list"
    apt-config dump | sed -En '/^Acquire::(Check-|https?::Proxy)/p' \
        >"$DEBIAN_ROOT/etc/apt/apt.conf.d/90mirror"
    cp /etc/hosts "$DEBIAN_ROOT/etc"
    echo force-unsafe-io >"$DEBIAN_ROOT/etc/dpkg/dpkg.cfg.d/throwaway"
}

# in_root [NSPAWN_OPTION...] COMMAND... runs it there, on this machine's network.
in_root() {
    SYSTEMD_NSPAWN_TMPFS_TMP=0 systemd-nspawn --quiet --register=no --keep-unit --as-pid2 --pipe \
        --resolv-conf=copy-host --setenv=DEBIAN_FRONTEND=noninteractive \
        --directory="$DEBIAN_ROOT" "$@" </dev/null
}

# The tests boot the root with no network but loopback, so what they install is fetched first.
test_packages() {
    make_root
    mkdir "$DEBIAN_ROOT/debs"
    cp "$PACKAGE_FOLDER"/*.deb "$DEBIAN_ROOT/debs"
    say "fetching systemd, and what the packages depend on"
    quietly in_root sh -ec 'apt-get update
        apt-get install -y --no-install-recommends systemd curl
        apt-get install -y --no-install-recommends --download-only /debs/*.deb' ||
        fail "apt could not get what the packages depend on"
    DEBIAN_ROOT=$DEBIAN_ROOT PYTHONPATH=$ROOT/tests/e2e \
        /usr/bin/python3 -m pytest -q "$ROOT/tests/packages"
}

run_fresh() {
    local command

    (($#)) || set -- demo test
    for command; do
        [[ $command == demo || $command == test ]] || misused "fresh runs only demo and test"
    done
    require_root_tools
    make_root
    git clone --quiet --no-hardlinks "$ROOT" "$DEBIAN_ROOT/srv/tidegate"
    for command; do
        in_root --chdir=/srv/tidegate ./run "$command" || fail "./run $command failed in the root"
    done
    say "passed in a minimal Debian root: $*"
}
