"""Each shim's package brings in Debian's server, and works there under the server's own unit."""

SITE = """
tidegate_config /etc/nginx/tidegate.conf;
server { listen 127.0.0.1:8081; return 200 stable; }
server { listen 127.0.0.1:8082; return 200 canary; }
upstream stable { server 127.0.0.1:8081; }
upstream canary { server 127.0.0.1:8082; }
server {
    listen 127.0.0.1:8080;
    location / { tidegate_route web; proxy_pass http://$tidegate_backend; }
}
"""


def test_postgresql_runs_a_backfill(machine):
    machine.install("libtidegate1", "postgresql-15-tidegate")
    machine.follow("PostgreSQL")
    machine.write(
        "/srv/backfill.sql",
        """CREATE TABLE items (id int PRIMARY KEY, twice int);
        INSERT INTO items SELECT generate_series(1, 100);
        CALL tidegate.backfill('twice', 'items', 'twice = 2 * id');
        SELECT sum(twice) FROM items;""",
    )
    psql = "runuser -u postgres -- psql -qAt -v ON_ERROR_STOP=1"
    assert machine(f"{psql} -f /srv/backfill.sql") == "10100"


def test_redis_deletes_by_pattern(machine):
    machine.install("libtidegate1", "redis-tidegate")
    machine.follow("Redis")
    machine("redis-cli MSET session:1 a session:2 b kept c; redis-cli TIDEGATE DELETE 'session:*'")
    machine.awaits("[[ $(redis-cli KEYS '*') == kept ]]")
    assert machine("stat -c %U /etc/redis") == "redis"


def test_nginx_routes_and_still_starts_once_the_module_is_removed(machine):
    machine.install("libtidegate1", "libnginx-mod-http-tidegate")
    machine.write("/etc/nginx/conf.d/site.conf", SITE)
    machine("systemctl restart nginx")
    assert machine("curl -s -H 'X-Tenant: staff' 127.0.0.1:8080") == "canary"
    assert machine("curl -s 127.0.0.1:8080") == "stable"

    machine("mv /etc/nginx/conf.d/site.conf /srv")
    machine("apt-get remove -y libnginx-mod-http-tidegate; systemctl restart nginx")
    machine.install("libnginx-mod-http-tidegate")
    machine("mv /srv/site.conf /etc/nginx/conf.d; nginx -t")
