"""Starts a real nginx with the module, talks to it, and stops it."""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from daemon import eventually, is_running, replace, text_of
from driver import BUILD, PATIENCE, samples
from installed import run

MAIN = """
{load}
daemon {daemon}; pid nginx.pid; error_log error.log notice; worker_processes {workers};
events {{ worker_connections 1024; }}
http {{
  access_log off; keepalive_requests 1000000000;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  {http}
}}
"""


def free_ports(count):
    spares = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [spare.getsockname()[1] for spare in spares]
    for spare in spares:
        spare.close()
    return ports


@contextmanager
def open_folder():
    """A temporary folder that nginx's unprivileged workers can read."""
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="tidegate-nginx-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@contextmanager
def installed_prefix():
    with open_folder() as prefix:
        run("cmake", "--install", BUILD, "--prefix", prefix)
        yield prefix


def finish(client):
    """Reads a connection's response, with its whole body in `text`."""
    response = client.getresponse()
    response.text = response.read().decode()
    return response


class Nginx:
    """Its files are in `folder`, and it listens on `port`. With no `prefix` it loads no module."""

    daemon = "off"

    def __init__(self, prefix, folder, port, workers=2):
        self.folder, self.port, self.worker_count = folder, port, workers
        module = "lib/nginx/modules/ngx_http_tidegate_module.so"
        self.load = f"load_module {prefix / module};" if prefix else ""
        self.rules = folder / "rules.conf"
        self.command = [shutil.which("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        self.process = None
        self.killed = 0

    def configure(self, http):
        text = MAIN.format(load=self.load, daemon=self.daemon, workers=self.worker_count, http=http)
        replace(self.folder / "nginx.conf", text)

    def check(self):
        return subprocess.run([*self.command, "-t"], capture_output=True, text=True, check=False)

    def start(self):
        self.process = subprocess.Popen(self.command, start_new_session=True)
        eventually(lambda: len(self.workers()) == self.worker_count or self.process.poll())
        assert self.process.poll() is None, self.log()

    def log(self):
        return text_of(self.folder / "error.log")

    def workers(self):
        started = map(int, re.findall(r"start worker process (\d+)", self.log()))
        return {pid for pid in started if is_running(pid)}

    def kill_workers(self):
        old = self.workers()
        for pid in old:
            os.kill(pid, signal.SIGKILL)
        self.killed += len(old)
        eventually(lambda: len(self.workers() - old) == self.worker_count)

    def reload_itself(self):
        """`nginx -s reload`. It returns once the old workers take no more connections."""
        old = self.workers()
        run(*self.command, "-s", "reload")
        eventually(lambda: all(re.search(rf"{pid}#\d+: gracefully", self.log()) for pid in old))
        return old

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def begin(self, path="/", method="GET", body=None, client=None, **headers):
        """Sends a request. A keyword such as tenant is the header X-Tenant."""
        client = client or self.connect()
        named = {f"X-{name}": value for name, value in headers.items()}
        client.request(method, path, body, named)
        return client

    def get(self, path="/", client=None, **options):
        used = self.begin(path, client=client, **options)
        try:
            return finish(used)
        finally:
            if not client:
                used.close()

    def call(self, op, client=None, **fields):
        response = self.get(f"/v1/{op}", client, method="POST", body=json.dumps(fields))
        return json.loads(response.text)

    def each_worker(self):
        """An open connection to each worker."""
        clients = {}

        def meet():
            client = self.connect()
            if clients.setdefault(self.call("status", client)["worker"], client) is not client:
                client.close()
            return len(clients) == self.worker_count

        eventually(meet)
        return list(clients.values())

    def reload(self, text):
        replace(self.rules, text)
        return self.call("reload")

    def backend(self, name):
        return self.call("status")["routers"]["web"]["backends"][name]

    def set_state(self, backend, state):
        assert "error" not in self.call("backend", name="web", backend=backend, state=state)

    def await_waiters(self, backend, count):
        eventually(lambda: self.backend(backend)["queue_depth"] == count)

    def metrics(self):
        return samples(self.get("/metrics").text)

    def stop(self):
        """Ends it gracefully, so that nginx reports any request that was left behind."""
        if not self.process:
            return
        self.process.send_signal(signal.SIGQUIT)
        try:
            assert self.process.wait(PATIENCE) == 0
        finally:
            if self.process.poll() is None:
                os.killpg(self.process.pid, signal.SIGKILL)
                self.process.wait()
        alarms = re.findall(r".*\[(?:alert|crit|emerg)\].*", self.log())
        assert [line for line in alarms if "exited on signal 9" not in line] == []
        assert len(alarms) == self.killed
