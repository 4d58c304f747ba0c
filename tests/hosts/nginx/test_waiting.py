"""Requests for a backend that is connecting."""

import subprocess

import pytest
from daemon import eventually, is_running
from driver import PATIENCE
from rules import connecting, rejection, web
from server import finish

LONG = 'queue_timeout = "10m";'


def wait_in_each_worker(nginx, **options):
    clients = [nginx.begin(client=each, **options) for each in nginx.each_worker()]
    nginx.await_waiters("canary", len(clients))
    return clients


def test_they_go_once_it_is_ready_and_keep_their_backend(start):
    nginx = start(connecting(LONG))
    clients = wait_in_each_worker(nginx, method="POST", body="x" * 5000)
    nginx.reload(web(keys=LONG))
    assert nginx.get().text == "stable"
    nginx.set_state("canary", "ready")
    assert [finish(each).text for each in clients] == ["canary"] * 2
    assert [nginx.get("/", each).text for each in clients] == ["stable"] * 2
    assert nginx.metrics()['tidegate_router_dequeued_total{router="web",outcome="released"}'] == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda nginx: nginx.set_state("canary", "failed"),
        lambda nginx: nginx.reload(web(canary="enabled = false;")),
        lambda nginx: nginx.reload(web().replace("web", "other")),
    ],
)
def test_they_fail_with_it(start, change):
    nginx = start(connecting(LONG))
    clients = wait_in_each_worker(nginx)
    change(nginx)
    assert [rejection(finish(each)) for each in clients] == [(503, "failed")] * 2


def test_the_wait_is_bounded(start):
    nginx = start(connecting('queue_timeout = "50ms";'))
    assert rejection(nginx.get()) == (503, "queue_timeout")


def test_a_client_that_leaves_gives_up_its_place(start):
    nginx = start(connecting(LONG + "queue_limit = 3;"), workers=1)
    for _ in range(5):
        clients = [nginx.begin() for _ in range(3)]
        nginx.await_waiters("canary", 3)
        assert rejection(nginx.get()) == (503, "queue_full")
        for client in clients:
            client.close()
        nginx.await_waiters("canary", 0)
    for _ in range(50):
        nginx.begin().close()
    nginx.await_waiters("canary", 0)
    nginx.set_state("canary", "ready")
    assert nginx.get().text == "canary"


def test_http2_streams_wait_and_leave(start, unstarted):
    path = unstarted.folder / "h2.sock"
    nginx = start(connecting(LONG), f"listen unix:{path} http2;")
    command = ["curl", "-s", "--http2-prior-knowledge", "--unix-socket", path, "http://nginx/"]
    staying, leaving = (subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2))
    nginx.await_waiters("canary", 2)
    leaving.kill()
    leaving.communicate()
    nginx.await_waiters("canary", 1)
    nginx.set_state("canary", "ready")
    assert staying.communicate(timeout=PATIENCE)[0] == b"canary"


def test_a_subrequest_waits_too(start):
    server = "location /guarded { auth_request /; proxy_pass http://stable; }"
    nginx = start(connecting(LONG), server)
    leaving, staying = wait_in_each_worker(nginx, path="/guarded")
    leaving.close()
    nginx.await_waiters("canary", 1)
    nginx.set_state("canary", "ready")
    assert finish(staying).text == "stable"


def test_old_workers_stay_for_their_waiters(start):
    nginx = start(connecting(LONG))
    clients = wait_in_each_worker(nginx)
    old = nginx.reload_itself()
    nginx.set_state("canary", "ready")
    assert [finish(each).text for each in clients] == ["canary"] * 2
    eventually(lambda: not any(map(is_running, old)))


def test_a_killed_workers_waiters_stop_counting(start):
    nginx = start(connecting(LONG))
    clients = wait_in_each_worker(nginx)
    nginx.kill_workers()
    nginx.await_waiters("canary", 0)
    for client in clients:
        with pytest.raises(ConnectionError):
            finish(client)
