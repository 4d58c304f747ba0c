"""A real Prometheus server, and a small service for it to scrape."""

import contextlib
import json
import re
import shutil
import subprocess
import time
import urllib.request

from daemon import eventually
from driver import PATIENCE, ROOT
from sources import website

PREFIX = "/metrics/eu"
ODD_LABEL = "a&b=c+d %41 #é?/"


class Service:
    """Its `state` is "serving", "idle", "stalled" or "down". A request takes 0.1 to 0.2 s."""

    def __init__(self):
        self.state = "serving"
        self.started = self.finished = 0

    def answer(self):
        if self.state == "down":
            return 503, ""
        self.started += 10 * (self.state != "idle")
        self.finished += 10 * (self.state == "serving")
        bucket = "http_request_duration_seconds_bucket"
        return 200, (
            f"http_requests_started_total {self.started}\n"
            f'{bucket}{{le="0.1"}} 0\n'
            f'{bucket}{{le="0.2"}} {self.finished}\n'
            f'{bucket}{{le="+Inf"}} {self.finished}\n'
            'lag{db="a"} 3\n'
            f'lag{{db="{ODD_LABEL}"}} 4\n'
        )


def has_series(url):
    with (
        contextlib.suppress(urllib.error.HTTPError),
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{url}/api/v1/query?query=lag", timeout=PATIENCE
        ) as reply,
    ):
        return json.load(reply)["data"]["result"]
    time.sleep(0.05)


@contextlib.contextmanager
def scraped_service(folder):
    """A Service, whose `url` is that of a Prometheus which scrapes it ten times a second."""
    program = shutil.which("prometheus") or ROOT / "build" / "prometheus" / "prometheus"
    service = Service()
    log = folder / "prometheus.log"
    with website() as exporter, log.open("w") as output:
        exporter.answer = service.answer
        job = {
            "job_name": "api",
            "scrape_interval": "100ms",
            "static_configs": [{"targets": [f"127.0.0.1:{exporter.server_port}"]}],
        }
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        command = [
            program,
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.listen-address=127.0.0.1:0",
            f"--web.route-prefix={PREFIX}",
        ]
        with subprocess.Popen(command, cwd=folder, stderr=output) as server:
            try:
                listening = re.compile(r'"Listening on" address=(\S+)')
                address = eventually(lambda: listening.search(log.read_text()), log.read_text)[1]
                service.url = f"http://{address}{PREFIX}"
                eventually(lambda: has_series(service.url), log.read_text)
                yield service
            finally:
                server.kill()
