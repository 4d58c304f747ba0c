# shellcheck shell=bash
# nginx, for ./run. Installing its packages would start a server, so they are only unpacked.
HOSTS+=(nginx)

nginx_require() {
    require_packages "${BUILD_PACKAGES[@]}" libpcre2-dev libssl-dev zlib1g-dev
    [[ ! -d ${NGINX_SOURCE-/usr/share/nginx/src} ]] || return 0
    require_unpacked nginx-dev usr/share/nginx/src nginx-dev
    export NGINX_SOURCE=$ROOT/build/nginx-dev/nginx-dev
}

nginx_lint() {
    :
}

# nginx_python ARGUMENT... runs Python with nginx and the module at hand.
nginx_python() {
    nginx_require
    require_packages python3 python3-pytest curl wrk
    require_unpacked nginx usr/sbin/nginx
    configure host-nginx -DTIDEGATE_HOSTS=nginx -DTIDEGATE_WERROR=ON -DTIDEGATE_DEMO=OFF
    build host-nginx
    PATH=$PATH:$ROOT/build/nginx TIDEGATE_BUILD=$ROOT/build/host-nginx PYTHONPATH=$ROOT/tests/e2e \
        /usr/bin/python3 -u "$@"
}

nginx_test() {
    nginx_python -m pytest -q "$ROOT/tests/hosts/nginx"
}

nginx_bench() {
    nginx_python "$ROOT/tests/hosts/nginx/bench.py"
}
