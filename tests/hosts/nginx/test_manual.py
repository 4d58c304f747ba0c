"""The manual's first route works as it is printed."""

import re
import subprocess

from daemon import eventually
from driver import PATIENCE, ROOT
from server import free_ports

STABLE = 'return 200 "stable\\n";'


def start_as_printed(nginx, prefix, stable=STABLE):
    """Gives the page, with the ports that are in use. `stable` is what that backend does."""
    page = (ROOT / "docs/nginx.md").read_text().replace("/opt/tidegate", str(prefix))
    ports = dict(zip(["8080", "8081", "8082", "8090"], free_ports(4), strict=True))
    page = re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: str(ports[port[0]]), page)
    http = re.search(r"^http \{\n(.*?)^\}", page, re.M | re.S)[1]
    rules = nginx.folder / "nginx-routes.conf"
    rules.write_text((ROOT / "conf" / rules.name).read_text())
    assert nginx.load in page
    nginx.configure(http.replace("access_log off;", "").replace(STABLE, stable))
    nginx.start()
    nginx.port = ports["8080"]
    return page


def test_the_first_route(unstarted, prefix):
    nginx = unstarted
    page = start_as_printed(nginx, prefix)
    session = re.search(r"```console\n(.*?)```", page, re.S)[1]
    steps = re.findall(r"^\$ (?!sudo)(.*)\n((?:[^$].*\n)*)", session, re.M)
    assert len(steps) == 6
    for command, shown in steps:
        options = {"shell": True, "cwd": nginx.folder, "text": True, "timeout": PATIENCE}
        assert subprocess.check_output(command.removesuffix("; sleep 1"), **options) == shown
        if command.endswith("; sleep 1"):
            eventually(lambda: "generation 2 is in force" in nginx.log())


def test_a_backends_redirect_leads_back_to_nginx(unstarted, prefix):
    redirect = 'add_header Refresh "1; url=http://$host/later"; return 302 http://$host/login;'
    start_as_printed(unstarted, prefix, redirect)
    headers = unstarted.get().headers
    assert headers["Location"] == f"http://127.0.0.1:{unstarted.port}/login"
    assert headers["Refresh"] == "1; url=/later"
