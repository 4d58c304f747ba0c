# shellcheck shell=bash
# The PostgreSQL extension, in Debian's server and in conda-forge's newest.
HOSTS+=(postgres)

POSTGRES_PACKAGES=("${BENCH_PACKAGES[@]}" python3 python3-pytest python3-psycopg2 libpq-dev libicu72
    libxml2 libxslt1.1 libgssapi-krb5-2 libldap-2.5-0 liblz4-1 libzstd1 libreadline8 tzdata
    libc-ares2 libevent-2.1-7 libpam0g libssl3 libsystemd0 python3-psycopg)
POSTGRES_DEBIAN=$ROOT/build/postgres-debian

postgres_require() {
    require_packages "${POSTGRES_PACKAGES[@]}"
    [[ -e $POSTGRES_DEBIAN ]] ||
        unpack_packages "$POSTGRES_DEBIAN" postgresql{,-client,-server-dev}-15 ||
        fail "could not get PostgreSQL 15 from Debian"
    PATH=$POSTGRES_DEBIAN/usr/lib/postgresql/15/bin:$PATH
}

postgres_lint() {
    :
}

# postgres_python PG_CONFIG ARGUMENT... builds for that server, then runs Python.
postgres_python() {
    configure postgres -DTIDEGATE_WERROR=ON -DTIDEGATE_TESTS=ON -DTIDEGATE_HOSTS=postgres \
        "-DTIDEGATE_PG_CONFIG=$1"
    build postgres tidegate_postgres postgres_load tidegate_cli
    say "$("$1" --version)"
    TIDEGATE_BUILD=$ROOT/build/postgres PG_CONFIG=$1 \
        PYTHONPATH=$ROOT/tests/e2e:$ROOT/tests/hosts:$ROOT/tests/hosts/postgres \
        /usr/bin/python3 "${@:2}"
}

postgres_python_debian() {
    PG_TREE=$POSTGRES_DEBIAN postgres_python "$(command -v pg_config)" "$@"
}

# This server cannot be moved, so it is installed where its user can read it.
postgres_python_conda() (
    command -v micromamba >/dev/null ||
        fail "conda-forge's PostgreSQL needs micromamba on PATH; TIDEGATE_POSTGRES=debian skips it"
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    chmod 755 "$folder"
    say "installing conda-forge's postgresql into $folder"
    quietly micromamba create -y -p "$folder/server" --override-channels -c conda-forge postgresql ||
        fail "could not install conda-forge's postgresql"
    PG_TREE='' postgres_python "$folder/server/bin/pg_config" "$@"
)

# Prints the servers to run in.
postgres_sources() {
    local source

    for source in ${TIDEGATE_POSTGRES:-debian conda}; do
        [[ $source == debian || $source == conda ]] ||
            misused "TIDEGATE_POSTGRES lists debian or conda, not \"$source\""
        printf '%s ' "$source"
    done
}

postgres_test() {
    local source sources

    sources=$(postgres_sources)
    postgres_require
    require_unpacked pgbouncer usr/sbin/pgbouncer
    PATH=$ROOT/build/pgbouncer:$PATH
    for source in $sources; do
        "postgres_python_$source" -m pytest -q "$ROOT/tests/hosts/postgres"
    done
}

# Only the vacuum part runs in both servers, since it alone depends on their internals.
postgres_bench() {
    local script=$ROOT/tests/hosts/postgres/bench.py sources status=0

    sources=" $(postgres_sources) "
    postgres_require
    [[ $sources != *" debian "* ]] || postgres_python_debian -u "$script" || status=1
    if [[ $sources == *" conda "* && " ${PARTS:-vacuum} " == *" vacuum "* ]]; then
        PARTS=vacuum postgres_python_conda -u "$script" || status=1
    fi
    return "$status"
}
