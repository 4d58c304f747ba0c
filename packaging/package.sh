# shellcheck shell=bash
# `./run package`: the Debian packages. `run` sources this file.
PACKAGE_FOLDER=$ROOT/build/package

# stage_source FOLDER makes a Debian source tree there, with the version that CMake has.
stage_source() {
    local version maintainer seconds

    version=$(sed -n 's/^project(tidegate VERSION \([0-9.]*\).*/\1/p' "$ROOT/CMakeLists.txt")
    [[ $version ]] || fail "found no version in the project() line of CMakeLists.txt"
    maintainer=$(sed -n 's/^Maintainer: //p' "$ROOT/packaging/debian/control")
    seconds=${SOURCE_DATE_EPOCH:-$(git -C "$ROOT" log -1 --format=%ct 2>/dev/null || date +%s)}

    mkdir -p "$1"
    (cd "$ROOT" && cp -r CMakeLists.txt CHANGELOG.md LICENSE README.md cmake conf docs examples \
        cli host-shims include lib packaging plugin packaging/debian "$1")
    (cd "$ROOT" && cp --parents tests/*.md tests/{bench,hosts}/*.md "$1")
    cp "$ROOT/LICENSE" "$1/debian/copyright"
    printf '%s\n' "tidegate ($version) unstable; urgency=medium" "" \
        "  * Release $version. CHANGELOG.md in the tidegate package has the changes." "" \
        " -- $maintainer  $(date -R -u -d "@$seconds")" >"$1/debian/changelog"
}

build_packages() {
    require_packages "${BUILD_PACKAGES[@]}" debhelper
    nginx_require
    postgres_require
    rm -rf "$PACKAGE_FOLDER"
    stage_source "$PACKAGE_FOLDER/source"
    say "building build/package"
    # The servers' headers are unpacked and not installed, so dpkg cannot see that they are here.
    PG_CONFIG=$(command -v pg_config) quietly env -C "$PACKAGE_FOLDER/source" \
        dpkg-buildpackage --build=binary --no-sign --no-check-builddeps ||
        fail "could not build the packages"
    rm -rf "$PACKAGE_FOLDER/source"
    mkdir "$PACKAGE_FOLDER/debug"
    mv "$PACKAGE_FOLDER"/*-dbgsym_*.deb "$PACKAGE_FOLDER/debug"
    rm "$PACKAGE_FOLDER"/*.{buildinfo,changes}
    printf '%s\n' "$PACKAGE_FOLDER"/*.deb
}

run_package() {
    case $* in
    '') build_packages ;;
    test)
        require_root_tools
        build_packages
        test_packages
        ;;
    *) misused "package takes only \"test\"" ;;
    esac
}
