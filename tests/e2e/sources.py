"""A web server for the daemon's sources to read, and what the daemon makes of them."""

import contextlib
import http.server
import threading

from daemon import eventually, source


@contextlib.contextmanager
def website(page="lag 3\n", tls=None):
    """A server on loopback. `server.answer()` gives each status and page, and then any headers."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.authorizations.append(self.headers["Authorization"])
            server.paths.append(self.path)
            status, page, *headers = server.answer()
            self.send_response(status)
            for header in (*headers, ("Content-Length", len(page.encode()))):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(page.encode())

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/"
        server.answer = lambda: (200, page)
        server.authorizations = []
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def scraped(site, keys="", role="signal"):
    return source(f'prometheus = "{site.url}"; metric = "lag"; {keys}', role)


def signals(daemon):
    entries = daemon.call("history", name="m")["entries"]
    return [entry["signal"] for entry in entries if entry["event"] == "tick"]


def await_failure(daemon, cause):
    def error():
        return daemon.monitor()["sources"]["signal"]["error"]

    eventually(lambda: cause in (error() or ""), error)


def expect_missing(daemon, cause):
    """It never gives a reading, holds the limit and says why."""
    await_failure(daemon, cause)
    daemon.await_ticks(1)
    assert set(signals(daemon)) == {None}
    status = daemon.await_monitor(action="unavailable", limit=1000)
    assert status["sources"]["signal"]["failures"] >= 1
    assert daemon.metrics()['tidegate_source_ok{monitor="m",reading="signal"}'] == 0
    assert daemon.log().count("warning: monitor m: signal: ") == 1
