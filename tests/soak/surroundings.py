"""What the daemon reads: its configuration, a policy, files, and an exporter on loopback."""

import contextlib
import http.server
import threading
import time
from string import Template

from daemon import TCP, replace
from driver import BUILD

CONFIG = Template("""
plugin = "$plugin";
state_dir = "state";
monitors = {
  by_file = { enabled = true; busy = $busy; max_limit = 100; shadow = "adaptive";
              signals = { lag = { busy = 5; stop_at = 60; }; }; };
  by_command = { enabled = true; };
  by_http = { enabled = true; };
  failing = { enabled = true; };
  pushed = { enabled = true; };
  passing_$number = { enabled = true; };
};
gates = {
  resize = { kind = "cutover"; allowed_lag = 100; };
  moves = { kind = "reassign"; };
  compaction = { kind = "maintenance"; keep_records = 4; };
  passing_$number = { kind = "cutover"; };
};
routers = {
  web = {
    backends = { blue = {}; green = {}; late = { initial = "connecting"; }; spare_$number = {}; };
    rules = ( { prefix = { path = "/late"; }; to = "late"; },
              { split = { blue = $busy; green = 10; }; by = "tenant"; } );
  };
  passing_$number = { backends = { only = {}; }; default = "only"; };
};
serve = { $tcp monitors = {
  by_file = {
    interval = "100ms";
    signal = { file = "latency"; };
    signals = { lag = { file = "lag"; }; };
    used = { pressure = "./pressure"; };
    actuators = ( { file = "limit"; on_pause = "zero"; } );
  };
  by_command = {
    signal = { command = ["cat", "latency"]; scale = $busy; };
    actuators = ( { command = ["true", "{limit}"]; on_pause = "floor"; } );
  };
  by_http = {
    interval = "500ms";
    signal = { probe = "$url/"; };
    demand = { prometheus = "$url/metrics"; metric = "queries"; combine = "sum"; rate = true; };
  };
  failing = {
    interval = "2s";
    signal = { command = ["sleep", "60"]; timeout = "${busy}ms"; };
    used = { file = "absent"; };
    demand = { prometheus = "$url/cut"; metric = "queries"; };
    actuators = ( { command = ["false", "{limit}"]; on_pause = "zero"; } );
  };
  passing_$number = { signal = { file = "latency"; }; };
}; };
""")


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        page = "".join(f'queries{{db="{db}"}} {time.monotonic()}\n' for db in range(50)).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(page)))
        # A reload cancels the reads in flight.
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(page[:100] if self.path == "/cut" else page)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def exporter():
    with http.server.HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Surroundings:
    def __init__(self, folder, url):
        self.folder = folder
        self.url = url
        self.write_readings(0)

    def config(self, number, plugin="classic"):
        """Each number gives other values, and some instances that no other number has."""
        busy = 40 + number % 20
        return CONFIG.substitute(number=number, plugin=plugin, busy=busy, url=self.url, tcp=TCP)

    def write_readings(self, number):
        replace(self.folder / "latency", number % 80)
        replace(self.folder / "lag", "garbled" if number % 31 == 30 else number % 7 * 11)
        replace(self.folder / "pressure", f"some avg10=0.00 total={number * 1000}\n")

    def write_policy(self, number, whole=True):
        """Returns its `plugin`. The number gives it a new digest, so that it is really loaded."""
        policy = BUILD / "lib" / "tidegate" / f"{('classic', 'adaptive')[number % 2]}.so"
        code = policy.read_bytes() + str(number).encode()
        replace(self.folder / "own.so", code if whole else code[: len(code) // 2])
        return "./own.so"
