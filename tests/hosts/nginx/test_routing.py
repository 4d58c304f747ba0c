"""What a routed location answers."""

import json
from urllib.parse import unquote

import pytest
from daemon import eventually, text_of
from driver import ROOT, tidegate
from rules import rejection, web
from server import finish

ROUTED = "tidegate_route web; proxy_pass http://$tidegate_backend;"


def test_the_shipped_file_routes_as_the_command_says(start):
    nginx = start((ROOT / "conf/nginx-routes.conf").read_text())
    seen = set()
    for tenant in ["staff", *range(60)]:
        told = tidegate("route", "-c", nginx.rules, "--json", f"http_x_tenant={tenant}")
        seen.add(backend := nginx.get(tenant=tenant).text)
        assert backend == json.loads(told.stdout)["backend"]
    assert seen == {"stable", "canary"}
    assert nginx.get("/v0/orders").text == "the v0 API has been retired\n"
    assert nginx.call("status")["warnings"] == []


def test_new_rules_read_any_variable_with_no_nginx_reload(start):
    nginx = start(web(), http="map $http_x_plan $tier { gold paid; default free; }")
    for condition, path, headers in [
        ('equals = { HTTP_X_Tenant = "a"; }', "/", {"tenant": "a"}),
        ('prefix = { uri = "/new/"; }', "/old/../%6eew/x", {}),
        ('equals = { arg_beta = "1"; request_method = "GET"; }', "/?beta=1", {}),
        ('equals = { tier = "paid"; }', "/", {"plan": "gold"}),
    ]:
        assert "error" not in nginx.reload(web(f'{{ {condition}; to = "canary"; }}'))
        assert (nginx.get(path, **headers).text, nginx.get().text) == ("canary", "stable")
        assert nginx.call("status")["warnings"] == []


def test_an_empty_variable_is_absent(start):
    nginx = start(web('{ split = { canary = 1; }; by = "arg_key"; }'))
    assert (nginx.get("/?key=").text, nginx.get("/?key=1").text) == ("stable", "canary")


@pytest.mark.parametrize("name", ["tenant", "http_x-tenant"])
def test_an_attribute_that_is_no_variable_is_pointed_out(start, name):
    nginx = start(web(f'{{ equals = {{ {name} = "a"; }}; to = "canary"; }}'))
    assert nginx.get(tenant="a").text == "stable"
    [warning] = nginx.call("status")["warnings"]
    assert f"no variable ${name}" in warning
    eventually(lambda: warning in nginx.log())


@pytest.mark.parametrize("keys", ["", 'initial = "connecting";'])
def test_a_backend_with_no_upstream_block_is_never_resolved(start, keys):
    server = f"""
        location /implicit {{ proxy_pass http://localhost:1; }}
        location /again {{ {ROUTED} error_page 502 = @again; }}
        location @again {{ proxy_pass http://$tidegate_backend; }}
    """
    nginx = start(web(default="localhost", backends=f"localhost = {{ {keys} }};"), server)
    assert rejection(nginx.get()) == (502, "no_upstream")
    assert nginx.get("/again").status == 500
    assert "resolve" not in nginx.log()
    assert 'no upstream block is named "localhost"' in nginx.call("status")["warnings"][0]
    assert nginx.backend("localhost")["queue_depth"] == 0


def test_a_missing_upstream_takes_no_new_pin_and_ends_no_old_one(start, unstarted):
    extra = f"upstream extra {{ server unix:{unstarted.folder}/canary.sock; }}"
    nginx = start(web(default="extra", backends="extra = {};"), http=extra)
    assert nginx.get(pin="old").text == "canary"
    nginx_conf = nginx.folder / "nginx.conf"
    nginx_conf.write_text(nginx_conf.read_text().replace(extra, ""))
    nginx.reload_itself()
    for pin in ["old", "new"]:
        assert rejection(nginx.get(pin=pin)) == (502, "no_upstream")
    nginx.reload(web())
    assert rejection(nginx.get(pin="old")) == (503, "backend_removed")
    assert nginx.get(pin="new").text == "stable"


def test_a_second_rejection_replaces_the_first_ones_reason(start):
    nginx = start(
        web('{ prefix = { uri = "/own"; }; reject = "no"; }', default=None),
        f"location /own {{ {ROUTED} error_page 403 = /other; }}",
    )
    assert nginx.get("/own").headers.get_all("Tidegate-Reason") == ["no_route"]


def test_each_rejection_has_its_status_and_reason(start):
    nginx = start(web(default=None))
    assert rejection(nginx.get()) == (404, "no_route")
    nginx.reload(web(default="canary", canary="enabled = false;"))
    assert rejection(nginx.get()) == (503, "disabled")
    nginx.reload(web())
    for state in ["failed", "closing", "closed"]:
        nginx.set_state("stable", state)
        assert rejection(nginx.get()) == (503, state)


def test_a_reason_stays_text(start):
    text = '<script>"é" $host 100%s \\ &\r\nSet-Cookie: a=b'
    nginx = start(web(f"{{ reject = {json.dumps(text, ensure_ascii=False)}; }}"))
    response = nginx.get()
    assert (response.status, response.text) == (403, text + "\n")
    assert response.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert unquote(response.headers["Tidegate-Reason"]) == text
    assert "Set-Cookie" not in response.headers


def test_a_rejection_leaves_the_connection_usable(start):
    nginx = start(web('{ prefix = { uri = "/no"; }; reject = "no"; }'))
    client = nginx.connect()
    assert nginx.get("/no", client, method="POST", body="x" * 100_000).status == 403
    assert nginx.get("/no", client, method="HEAD").text == ""
    assert nginx.get("/", client).text == "stable"


def test_error_page_and_the_access_log_see_the_outcome(start):
    server = f"""
        access_log access.log outcome;
        location /own {{ {ROUTED} error_page 403 /sorry; }}
        location = /sorry {{ return 200 "sorry: $tidegate_reason"; }}
    """
    rules = web('{ prefix = { uri = "/own"; }; reject = "go away"; }')
    nginx = start(rules, server, "log_format outcome '$tidegate_backend/$tidegate_reason';")
    response = nginx.get("/own")
    assert (response.status, response.text) == (403, "sorry: go away")
    nginx.get()
    log = nginx.folder / "access.log"
    eventually(lambda: sorted(text_of(log).splitlines()) == ["-/go away", "stable/-"])


def test_access_checks_come_first_and_inner_blocks_inherit(start):
    server = f"""
        location /denied {{ {ROUTED} tidegate_pin $uri; deny all; }}
        location /outer {{
          {ROUTED}
          if ($arg_a) {{ set $b 1; }}
          location /outer/in {{ proxy_pass http://$tidegate_backend; }}
          location /outer/off {{ tidegate_route off; proxy_pass http://canary; }}
        }}
    """
    nginx = start(web(), server)
    assert nginx.get("/denied").status == 403
    paths = ["/outer?a=1", "/outer/in", "/outer/off"]
    assert [nginx.get(path).text for path in paths] == ["stable", "stable", "canary"]
    assert (nginx.backend("stable")["sent"], nginx.backend("stable")["pins"]) == (2, 0)


def test_a_subrequest_has_a_route_of_its_own(start):
    server = f"location /both {{ {ROUTED} mirror /copy; }}"
    nginx = start(web('{ equals = { uri = "/copy"; }; to = "canary"; }'), server)
    assert nginx.get("/both").text == "stable"
    eventually(lambda: nginx.backend("canary")["sent"] == 1)


def test_every_slice_goes_where_its_request_went(start, unstarted):
    (unstarted.folder / "file").write_text("0123456789")
    socket = f"unix:{unstarted.folder}/files.sock"
    http = f"upstream files {{ server {socket}; }} server {{ listen {socket}; root .; }}"
    server = f"location /file {{ {ROUTED} slice 3; proxy_set_header Range $slice_range; }}"
    nginx = start(web(default="files", backends="files = {};"), server, http)
    assert nginx.get("/file").text == "0123456789"


def test_a_cache_is_updated_in_the_background(start):
    server = f"""location /cached {{
        {ROUTED} proxy_cache pages; proxy_cache_key $uri; proxy_cache_valid 1s;
        proxy_cache_use_stale updating; proxy_cache_background_update on;
    }}"""
    nginx = start(web(), server, "proxy_cache_path cache keys_zone=pages:1m;")
    assert nginx.get("/cached").text == "stable"
    nginx.reload(web(default="canary"))
    eventually(lambda: nginx.get("/cached").text == "canary")


def test_a_pin_holds_in_every_worker_until_it_is_ended(start):
    nginx = start(web())
    assert nginx.get(pin="txn-é".encode()).text == "stable"
    nginx.reload(web(default="canary"))
    clients = nginx.each_worker()
    assert {nginx.get("/", each, pin="txn-é".encode()).text for each in clients} == {"stable"}
    assert nginx.call("unpin", name="web", pin="txn-é") == {"unpinned": True}
    assert {nginx.get("/", each, pin="txn-é".encode()).text for each in clients} == {"canary"}


def test_pins_are_bounded(start):
    nginx = start(web(keys="pin_limit = 1;"))
    for pin in ["x" * 257, b"\xff"]:
        assert rejection(nginx.get(pin=pin)) == (400, "bad_pin")
    assert nginx.get(pin="x" * 256).text == "stable"
    assert rejection(nginx.get(pin="second")) == (503, "pins_full")


def test_a_pin_lasts_until_it_has_been_idle_for_the_timeout(start):
    nginx = start(web())
    assert [nginx.get(pin=pin).text for pin in ["used", "idle"]] == ["stable"] * 2
    nginx.reload(web(default="canary", keys='pin_timeout = "1h";'))
    for client in nginx.each_worker():
        assert nginx.get("/", client, pin="used").text == "stable"
    assert nginx.backend("stable")["pins"] == 2

    nginx.reload(web(default="canary", keys='pin_timeout = "50ms";'))
    eventually(lambda: nginx.backend("stable")["pins"] == 0)
    assert nginx.metrics()['tidegate_router_pins_expired_total{router="web"}'] == 2
    assert nginx.get(pin="idle").text == "canary"


def fill_zone(nginx):
    """Takes pins until one is refused, and gives how many it got."""
    client = nginx.connect()
    count = 0
    while (response := nginx.get("/", client, pin=f"{count:0256}")).status == 200:
        count += 1
    assert rejection(response) == (503, "unavailable")
    return count


def test_a_full_zone_refuses_new_pins_and_serves_the_rest(start):
    nginx = start(web(), zone="zone=4m")
    assert fill_zone(nginx) == nginx.backend("stable")["pins"]
    assert "the zone has no room" in nginx.log()
    assert "no room" in nginx.reload(web(top="#" * 1_040_000))["error"]["message"]
    assert "error" not in nginx.reload(web(default="canary"))
    assert (nginx.get().text, nginx.get(pin=f"{0:0256}").text) == ("canary", "stable")
    nginx.call("unpin", name="web", pin=f"{0:0256}")
    assert nginx.get(pin=f"{0:0256}").text == "canary"


def test_a_full_zone_logs_little_and_empties_by_itself(start):
    nginx = start(web(), zone="zone=4m", workers=1)
    fill_zone(nginx)
    assert {nginx.get(pin=f"{pin:x>256}").status for pin in range(100)} == {503}
    nginx.set_state("stable", "closed")
    assert {nginx.get().status for _ in range(100)} == {503}
    for line in ["the zone has no room", "request: unavailable", "request: closed"]:
        assert nginx.log().count(line) == 1

    nginx.set_state("stable", "ready")
    nginx.reload(web(keys='pin_timeout = "50ms";'))
    eventually(lambda: nginx.backend("stable")["pins"] == 0)
    assert nginx.get(pin="x" * 256).text == "stable"


def test_pins_leave_room_for_waiters_and_new_workers(start):
    nginx = start(web(), zone="zone=4m")
    fill_zone(nginx)
    nginx.set_state("stable", "connecting")
    # These keep the old workers, and their part of the zone, through the reload.
    waiting = [nginx.begin(client=each, pin=f"{0:0256}") for each in nginx.each_worker()]
    nginx.await_waiters("stable", 2)
    nginx.reload_itself()
    waiting += [nginx.begin(client=each) for each in nginx.each_worker()]
    nginx.await_waiters("stable", 4)
    nginx.set_state("stable", "ready")
    assert [finish(each).text for each in waiting] == ["stable"] * 4
