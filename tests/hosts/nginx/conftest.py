import pytest
from daemon import replace
from server import Nginx, free_ports, installed_prefix, open_folder

# With reuseport the kernel spreads connections, so a test can reach every worker.
SITE = """
tidegate_config rules.conf {zone};
upstream stable {{ server unix:{folder}/stable.sock; }}
upstream canary {{ server unix:{folder}/canary.sock; }}
server {{ listen unix:{folder}/stable.sock; return 200 stable; }}
server {{ listen unix:{folder}/canary.sock; return 200 canary; }}
{http}
server {{
  listen 127.0.0.1:{port} reuseport;
  location / {{
    tidegate_route web;
    tidegate_pin $http_x_pin;
    proxy_pass http://$tidegate_backend;
  }}
  location = /metrics {{ tidegate_metrics; }}
  location /v1/ {{ tidegate_control 127.0.0.1; }}
  {server}
}}
"""


@pytest.fixture(scope="session")
def prefix():
    with installed_prefix() as folder:
        yield folder


@pytest.fixture
def server_type():
    return Nginx


@pytest.fixture
def unstarted(prefix, server_type):
    with open_folder() as folder:
        server = server_type(prefix, folder, *free_ports(1))
        yield server
        server.stop()


@pytest.fixture
def start(unstarted):
    """start(rules) runs nginx on them. `server` and `http` are added to those blocks."""

    def start(rules, server="", http="", zone="", workers=2):
        nginx = unstarted
        nginx.worker_count = workers
        if rules is not None:
            replace(nginx.rules, rules)
        places = {"folder": nginx.folder, "port": nginx.port}
        nginx.configure(SITE.format(server=server, http=http, zone=zone, **places))
        nginx.start()
        return nginx

    return start
