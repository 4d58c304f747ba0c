"""Changes of rules, policies and workers."""

import getpass
import resource
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from daemon import eventually, replace
from rules import BROKEN, rejection, web


@contextmanager
def load(nginx):
    """Keeps requests going over connections to every worker, none of which may drop."""
    ended = threading.Event()

    def work(client):
        client.auto_open = False
        answers = Counter()
        while not ended.is_set():
            answers[nginx.get("/", client).text] += 1
        return answers

    clients = nginx.each_worker() + nginx.each_worker()
    total = Counter()
    with ThreadPoolExecutor(len(clients)) as pool:
        futures = [pool.submit(work, client) for client in clients]
        try:
            yield total
        finally:
            ended.set()
    for future in futures:
        total.update(future.result())


def everywhere(nginx):
    """What the workers run and answer. They must all agree."""
    seen = set()
    for client in nginx.each_worker():
        status = nginx.call("status", client)
        seen.add((status["generation"], status["plugin"], nginx.get("/", client).text))
    [agreed] = seen
    return agreed


def own_policy(nginx, prefix, name):
    replace(nginx.folder / "policy.so", (prefix / f"lib/tidegate/{name}.so").read_bytes())
    return 'plugin = "./policy.so";'


def test_a_reload_a_refusal_and_a_swap_fail_no_request(start, unstarted, prefix):
    plugin = own_policy(unstarted, prefix, "classic")
    nginx = start(web(top=plugin))
    workers = nginx.workers()
    with load(nginx) as answers:
        assert everywhere(nginx) == (1, "classic", "stable")

        replace(nginx.rules, web(default="canary", top=plugin))
        eventually(lambda: nginx.get().text == "canary")
        assert everywhere(nginx) == (2, "classic", "canary")

        own_policy(nginx, prefix, "adaptive")
        assert nginx.call("reload")["plugin"] == "adaptive"
        assert everywhere(nginx) == (3, "adaptive", "canary")

        policy = nginx.folder / "policy.so"
        policy.write_bytes(policy.read_bytes()[:5000])
        assert nginx.call("reload")["error"]["code"] == "bad_config"
        replace(nginx.rules, BROKEN)
        eventually(lambda: "bakends" in nginx.call("status")["reload_error"])
        assert nginx.call("status")["failed_reloads"] == 2
        assert everywhere(nginx) == (3, "adaptive", "canary")
    assert set(answers) == {"stable", "canary"}
    assert nginx.workers() == workers
    sent = nginx.metrics()['tidegate_router_sent_total{router="web",backend="canary"}']
    assert sent > answers["canary"]


@pytest.mark.parametrize(("rules", "cause"), [(BROKEN, "bakends"), (None, "cannot open it")])
def test_with_a_broken_file_it_starts_and_says_why(start, rules, cause):
    nginx = start(rules, "location /plain { proxy_pass http://stable; }")
    assert rejection(nginx.get()) == (503, "unavailable")
    assert nginx.get("/plain").text == "stable"
    assert nginx.get("/metrics").status == 200
    status = nginx.call("status")
    assert (status["generation"], cause in status["reload_error"]) == (0, True)
    assert status["reload_error"] in nginx.log()

    replace(nginx.rules, web())
    eventually(lambda: nginx.get().status == 200)
    assert everywhere(nginx)[::2] == (1, "stable")


@pytest.mark.parametrize("renew", ["kill_workers", "reload_itself"])
def test_new_workers_have_the_current_rules_and_state(start, prefix, renew):
    nginx = start(web())
    assert nginx.get(pin="kept").text == "stable"
    replace(nginx.rules, web(default="canary", top=own_policy(nginx, prefix, "classic")))
    eventually(lambda: nginx.call("status")["generation"] == 2)
    nginx.set_state("stable", "closing")
    replace(nginx.rules, BROKEN)
    (nginx.folder / "policy.so").unlink()

    getattr(nginx, renew)()
    assert everywhere(nginx) == (2, "classic", "canary")
    assert rejection(nginx.get(pin="kept")) == (503, "closing")
    assert (nginx.backend("stable")["sent"], nginx.backend("canary")["sent"]) == (1, 2)


def test_with_no_master_nginx_keeps_its_configuration(start, unstarted):
    unstarted.load += "master_process off;"
    nginx = start(web(), workers=0)
    eventually(lambda: "is in force" in nginx.log())
    nginx.process.send_signal(signal.SIGHUP)
    eventually(lambda: "restart nginx instead" in nginx.log())
    nginx.reload(web(default="canary"))
    assert nginx.get().text == "canary"


def test_a_policy_that_comes_late_is_loaded_with_no_edit(start, prefix):
    nginx = start(web(top='plugin = "./policy.so";'))
    assert rejection(nginx.get()) == (503, "unavailable")
    own_policy(nginx, prefix, "classic")
    eventually(lambda: nginx.get().status == 200)
    assert everywhere(nginx)[1:] == ("classic", "stable")


def test_a_closed_backend_stays_closed_through_a_restart(start, unstarted):
    def restart():
        nginx.stop()
        nginx.start()

    (unstarted.folder / "state").mkdir()
    (unstarted.folder / "state").chmod(0o1777)
    nginx = start(web(top='state_dir = "state";'))
    assert "store_error" not in nginx.call("backend", name="web", backend="stable", state="closed")
    restart()
    for client in nginx.each_worker():
        assert rejection(nginx.get("/", client)) == (503, "closed")
    nginx.set_state("stable", "closing")
    restart()
    assert nginx.get().text == "stable"


def test_a_worker_that_cannot_load_new_rules_does_not_route_by_the_old(start, unstarted, prefix):
    # The test lowers a limit of one worker, so they must be its own user's.
    unstarted.load += f"user {getpass.getuser()};"
    nginx = start(web())
    starved, other = nginx.each_worker()
    pid = nginx.call("status", starved)["worker"]
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, limits[1]))
    replace(nginx.rules, web(default="canary", top=own_policy(nginx, prefix, "classic")))
    assert "error" not in nginx.call("reload", other)
    assert [rejection(nginx.get("/", starved)) for _ in range(2)] == [(503, "unavailable")] * 2
    assert "Too many open files" in nginx.call("status", other)["reload_error"]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    eventually(lambda: nginx.get("/", starved).text == "canary")


def test_a_router_that_goes_missing_sends_nothing_on(start):
    nginx = start(web())
    nginx.set_state("stable", "closing")
    nginx.reload(BROKEN)
    assert rejection(nginx.get()) == (503, "closing")
    nginx.reload(web().replace("web", "renamed"))
    assert rejection(nginx.get()) == (503, "unavailable")
    assert "no accepted file defines it" in nginx.call("status")["warnings"][0]


def test_a_monitor_in_the_file_changes_no_route(start):
    nginx = start(web())
    for keys in ["enabled = false;", "enabled = true; observe = true;"]:
        monitor = f"monitors = {{ web = {{ {keys} busy = 5; min_limit = 1; limit = 1; }}; }};"
        assert "error" not in nginx.reload(web(top=monitor))
        assert [nginx.get().text for _ in range(20)] == ["stable"] * 20
