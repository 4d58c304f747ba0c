"""The programs around the daemon. All stay on loopback, and end with their `with` block."""

import base64
import contextlib
import os
import random
import signal
import socket
import subprocess

from daemon import Daemon, eventually
from driver import ROOT
from shipped import adapted

CONF = ROOT / "conf"

NGINX_CONF = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  access_log off; keepalive_requests 1000000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen {address};
    location /check/ {{
      default_type application/json;
      return 200 '{{"StatusCode":200,"Message":"","Value":0.51234567890123456,"Threshold":100}}';
    }}
    location / {{ root .; gzip on; gzip_comp_level 9; }}
  }}
}}
"""


@contextlib.contextmanager
def running(*command, **options):
    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        yield process
        assert process.poll() is None, f"{command[0]} ended early"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def accepts(address):
    with socket.socket() as client:
        return client.connect_ex(address) == 0


@contextlib.contextmanager
def nginx(folder):
    """Gives the HOST:PORT of one nginx process, whose front page is costly to compress."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    site = f"{address[0]}:{address[1]}"
    (folder / "index.html").write_bytes(base64.b64encode(random.Random(1).randbytes(200_000)))
    (folder / "nginx.conf").write_text(NGINX_CONF.format(address=site))
    with running("nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"):
        eventually(lambda: accepts(address))
        yield site


def competing_load(site):
    command = ["wrk", "-t1", "-c64", "-d60s", "-H", "Accept-Encoding: gzip", f"http://{site}/"]
    return running(*command, stdout=subprocess.DEVNULL)


@contextlib.contextmanager
def tidegate_probing(folder, site):
    """The shipped rsync.conf, aimed at `site` and listening on TCP too."""
    changes = {"127.0.0.1:8080": site, "serve = {": 'serve = { listen = "127.0.0.1:0";'}
    daemon = Daemon(folder / "rsync.conf", adapted(CONF / "rsync.conf", changes))
    try:
        eventually(lambda: (copy := daemon.monitor("copy"))["limit"] == copy["max_limit"])
        yield daemon
    finally:
        assert daemon.stop() == 0, daemon.log()
