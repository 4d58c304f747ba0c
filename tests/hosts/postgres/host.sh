# shellcheck shell=bash
# The PostgreSQL extension, in Debian's server and in conda-forge's newest.
HOSTS+=(postgres)

POSTGRES_PACKAGES=("${BUILD_PACKAGES[@]}" python3 python3-pytest python3-psycopg2 libpq5 libicu72
    libxml2 libxslt1.1 libgssapi-krb5-2 libldap-2.5-0 liblz4-1 libzstd1 libreadline8 tzdata)
POSTGRES_DEBIAN=$ROOT/build/postgres-debian
POSTGRES_CONDA=$ROOT/build/postgres-conda

postgres_require() {
    require_packages "${POSTGRES_PACKAGES[@]}"
    [[ -e $POSTGRES_DEBIAN ]] ||
        unpack_packages "$POSTGRES_DEBIAN" postgresql{,-client,-server-dev}-15 ||
        fail "could not get PostgreSQL 15 from Debian"
    PATH=$POSTGRES_DEBIAN/usr/lib/postgresql/15/bin:$PATH
}

postgres_require_conda() {
    [[ -x $POSTGRES_CONDA/bin/pg_config ]] && return
    command -v micromamba >/dev/null ||
        fail "conda-forge's PostgreSQL needs micromamba on PATH; TIDEGATE_POSTGRES=debian skips it"
    say "installing conda-forge's postgresql into build/postgres-conda"
    quietly micromamba create -y -p "$POSTGRES_CONDA" --override-channels -c conda-forge \
        postgresql || fail "could not install conda-forge's postgresql"
}

postgres_lint() {
    :
}

# postgres_python TREE PG_CONFIG ARGUMENT... builds for that server, then runs Python.
postgres_python() {
    configure postgres -DTIDEGATE_WERROR=ON -DTIDEGATE_HOSTS=postgres "-DTIDEGATE_PG_CONFIG=$2"
    build postgres tidegate_postgres
    say "$("$2" --version)"
    TIDEGATE_BUILD=$ROOT/build/postgres PG_TREE=$1 PG_CONFIG=$2 PYTHONPATH=$ROOT/tests/e2e \
        /usr/bin/python3 "${@:3}"
}

postgres_test() {
    local source pytest=(-m pytest -q "$ROOT/tests/hosts/postgres")

    postgres_require
    for source in ${TIDEGATE_POSTGRES:-debian conda}; do
        case $source in
        debian) postgres_python "$POSTGRES_DEBIAN" "$(command -v pg_config)" "${pytest[@]}" ;;
        conda)
            postgres_require_conda
            postgres_python "$POSTGRES_CONDA" "$POSTGRES_CONDA/bin/pg_config" "${pytest[@]}"
            ;;
        *) misused "TIDEGATE_POSTGRES lists debian or conda, not \"$source\"" ;;
        esac
    done
}

postgres_bench() {
    postgres_require
    postgres_python "$POSTGRES_DEBIAN" "$(command -v pg_config)" \
        -u "$ROOT/tests/hosts/postgres/bench.py"
}
