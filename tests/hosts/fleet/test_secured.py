"""A member's dealings with etcd itself: TLS, logins, failures and compaction."""

import contextlib
import http.server
import json
import re
import shutil
import threading
import time
import urllib.error

import pytest
from cluster import Fleet, fleet_file, replicas
from daemon import eventually, replace
from etcd import LOOPBACK, QUICK, Certificates, Etcd, encoded, range_of

PASSWORD = 'pässword "with" \\ and space'
TLS = 'ca_file = "ca.pem"; cert_file = "client.pem"; key_file = "client.key";'
LOGIN = 'user = "USER"; password_file = "password";'
NO_MONITORS = 'gates = { g = { kind = "cutover"; }; }; serve = { FLEET };'


def log_in_as_root(etcd):
    etcd.token = None
    etcd.token = etcd.call("auth/authenticate", name="root", password="root")["token"]


def turn_logins_on(etcd):
    etcd.call("auth/user/add", name="root", password="root")
    etcd.call("auth/role/add", name="root")
    etcd.call("auth/user/grant", user="root", role="root")
    etcd.call("auth/enable")
    log_in_as_root(etcd)


def add_user(fleet):
    """As the manual says. The user and its role are named after the fleet."""
    permission = {"permType": "READWRITE", **range_of(fleet.prefix)}
    fleet.etcd.call("auth/role/add", name=fleet.name)
    fleet.etcd.call("auth/role/grant", name=fleet.name, perm=permission)
    fleet.etcd.call("auth/user/add", name=fleet.name, password=PASSWORD)
    fleet.etcd.call("auth/user/grant", user=fleet.name, role=fleet.name)


@pytest.fixture(scope="module")
def secured_etcd(tmp_path_factory):
    etcd = Etcd(tmp_path_factory.mktemp("etcd"), 1, tls=True, flags=("--client-cert-auth", *QUICK))
    with contextlib.closing(etcd):
        turn_logins_on(etcd)
        yield etcd


@pytest.fixture
def secured(secured_etcd, tmp_path):
    """A fleet whose etcd wants a client certificate and a login."""
    fleet = Fleet(secured_etcd, tmp_path)
    log_in_as_root(secured_etcd)
    add_user(fleet)
    yield fleet
    assert fleet.close() == []
    assert not any('ssword "with' in member.log() for member in fleet.members)


def add(fleet, group=TLS + LOGIN, password=PASSWORD, files=None, **options):
    """Starts a member with its own copies of the certificates, or of `files` in their place."""
    folder = fleet.folder / f"m{len(fleet.members)}"
    folder.mkdir()
    if fleet.etcd.scheme == "https":
        shutil.copytree(fleet.etcd.certificates.folder, folder, dirs_exist_ok=True)
    for name, path in (files or {}).items():
        shutil.copy(path, folder / name)
    replace(folder / "password", password, 0o600)
    return fleet.add(group=group.replace("USER", fleet.name), **options)


def await_error(member, *parts):
    def look():
        error = member.fleet_status()["error"] or ""
        return all(part in error for part in parts) and error

    return eventually(look, lambda: f"wanted {parts}, saw {member.fleet_status()}")


def requests(member):
    return member.metrics()["tidegate_fleet_etcd_requests_total"]


def await_requests(member, count):
    wanted = requests(member) + count
    eventually(lambda: requests(member) >= wanted)


def await_good_round(member):
    """The requests take it past any round that was under way."""
    await_requests(member, 4)
    eventually(lambda: member.fleet_status()["error"] is None, member.fleet_status)


def calls(node, method, code="OK"):
    start = f'grpc_server_handled_total{{grpc_code="{code}",grpc_method="{method}"'
    return sum(count for name, count in node.metrics().items() if name.startswith(start))


def test_a_fleet_works_with_certificates_and_a_role_for_its_prefix(secured):
    node = secured.etcd.nodes[0]
    logins = calls(node, "Authenticate")
    first = add(secured, password=f"{PASSWORD}\n")
    second = add(secured, password=f"\ufeff{PASSWORD}\r\n", urls=[f"{LOOPBACK}:{node.port}"])
    for member in (first, second):
        member.await_connected()
    assert len(secured.pairs("members/")) == 2
    assert calls(node, "Authenticate") == logins + 2


def test_each_fault_in_tls_or_the_login_is_named(secured, tmp_path):
    url = secured.etcd.urls[0]
    other = Certificates(tmp_path / "other")
    named, named_key = secured.etcd.certificates.sign("named", f"/CN={secured.name}")
    by_name = url.replace(LOOPBACK, "localhost")
    plain = url.replace("https", "http")
    stranger = {"client.pem": other.client, "client.key": other.client_key}
    faults = [
        ({"password": "wrong"}, f'log in as "{secured.name}": etcd at {url}: wrong user or pass'),
        ({"group": TLS}, f"{url}: it wants a login; set user and password_file"),
        ({"files": {"ca.pem": other.ca}}, f"{url}: the server's certificate has expired, names"),
        ({"group": LOGIN}, "not signed by a CA that this system trusts"),
        ({"urls": [by_name]}, f"{by_name}: the server's certificate"),
        ({"group": 'ca_file = "ca.pem";'}, f"{url}: the server wants a client certificate"),
        ({"files": stranger}, "refused the client certificate"),
        ({"files": {"client.key": other.client_key}}, "not a certificate and its unencrypted key"),
        ({"files": {"client.pem": named, "client.key": named_key}}, "issue one with no CN"),
        ({"group": "", "urls": [plain]}, "wants https://"),
    ]
    members = [add(secured, **options) for options, _ in faults]
    for member, (_, message) in zip(members, faults, strict=True):
        await_error(member, message)
        assert member.share() == 0
        assert member.stop() == 0


def test_a_node_whose_gateway_cannot_use_its_certificate_is_named(own_fleet):
    fleet = own_fleet(tls=True, flags=("--client-cert-auth", *QUICK))
    files = fleet.etcd.certificates
    extensions = (f"subjectAltName=IP:{LOOPBACK}", "extendedKeyUsage=serverAuth")
    options = [word for extension in extensions for word in ("-addext", extension)]
    files.make("server", "/O=server", "-CA", files.ca, "-CAkey", files.ca_key, *options)
    fleet.etcd.nodes[0].crash_and_restart()
    await_error(add(fleet, TLS), "its own certificate is not valid for clientAuth")


def test_a_role_for_another_prefix_is_named(secured):
    user, secured.name = secured.name, "other"
    member = add(secured, TLS + LOGIN.replace("USER", user))
    await_error(member, f'"{user}" has no permission to read and write the prefix tidegate/other/')


def test_a_wrong_password_is_not_tried_in_every_round(secured):
    node = secured.etcd.nodes[0]
    before = calls(node, "Authenticate", "InvalidArgument")
    member = add(secured, password="wrong")
    await_error(member, "wrong user or password")
    await_requests(member, 6)
    tries = calls(node, "Authenticate", "InvalidArgument") - before
    assert 1 <= tries < requests(member) - tries


def test_a_new_password_is_read_with_no_reload(secured):
    member = add(secured)
    member.await_connected()
    logins = calls(secured.etcd.nodes[0], "Authenticate")
    replace(member.folder / "password", "second", 0o600)
    secured.etcd.call("auth/user/changepw", name=secured.name, password="second")
    eventually(lambda: calls(secured.etcd.nodes[0], "Authenticate") > logins)
    await_good_round(member)


def test_a_reload_rotates_the_certificate_and_the_login(secured, tmp_path):
    member = add(secured)
    member.await_connected()

    def rotate(certificate, key):
        shutil.copy(certificate, member.folder / "client.pem")
        shutil.copy(key, member.folder / "client.key")
        assert "error" not in member.reload(fleet_file())

    other = Certificates(tmp_path / "other")
    rotate(other.client, other.client_key)
    await_error(member, "refused the client certificate")

    secured.etcd.call("auth/user/add", name="successor", password="second")
    secured.etcd.call("auth/user/grant", user="successor", role=secured.name)
    secured.etcd.call("auth/user/delete", name=secured.name)
    replace(member.folder / "second", "second", 0o600)
    member.group = re.sub("user = .*?;", 'user = "successor";', member.group)
    member.group = member.group.replace('"password"', '"second"')
    rotate(*secured.etcd.certificates.sign("renewed", "/O=renewed"))
    await_good_round(member)


def test_a_member_logs_in_when_logins_are_turned_on_and_when_its_token_expires(own_fleet, tmp_path):
    replace(tmp_path / "signing", "key")
    jwt = f"--auth-token=jwt,priv-key={tmp_path / 'signing'},sign-method=HS256,ttl=2s"
    fleet = own_fleet(flags=(jwt, *QUICK))
    add_user(fleet)
    member = add(fleet, LOGIN)
    member.await_connected()
    turn_logins_on(fleet.etcd)
    eventually(lambda: calls(fleet.etcd.nodes[0], "Authenticate") >= 3)
    await_good_round(member)


def test_a_member_logs_in_again_when_etcd_restarts_or_is_rebuilt(own_fleet):
    fleet = own_fleet(flags=QUICK)
    etcd, node = fleet.etcd, fleet.etcd.nodes[0]
    add_user(fleet)
    turn_logins_on(etcd)
    for _ in range(100):  # so that the token is far ahead of the rebuilt etcd's log
        etcd.put("filler", "")
    member = add(fleet, LOGIN + 'lease = "2s";')
    member.await_connected()
    node.crash_and_restart()
    etcd.await_health()
    await_good_round(member)

    member.freeze()
    etcd.close()
    node.start()
    etcd.await_health()
    etcd.token = None
    add_user(fleet)
    turn_logins_on(etcd)
    member.thaw()
    eventually(lambda: fleet.pairs("members/"), member.fleet_status)


def test_members_spread_over_the_nodes_and_keep_their_connections(fleet):
    """Twenty members leave all but one of three nodes idle once in a billion runs."""
    first = fleet.add(NO_MONITORS, relayed=True)
    connections = set()
    for relay in first.relays:
        relay.on_request = lambda _: connections.add(threading.current_thread())
    before = [calls(node, "LeaseGrant") for node in fleet.etcd.nodes]
    first.await_connected()
    fleet.start(20, NO_MONITORS)
    after = [calls(node, "LeaseGrant") for node in fleet.etcd.nodes]
    assert sum(new > old for old, new in zip(before, after, strict=True)) > 1

    await_requests(first, 4)
    # One is for the rounds, and one looks at each node once.
    assert len(connections) <= 4 + first.metrics()["tidegate_fleet_etcd_failures_total"]


def test_nodes_of_different_clusters_are_named_and_decide_nothing(fleet, own_fleet):
    own, stray = fleet.etcd.urls[0], own_fleet(flags=QUICK).etcd.urls[0]
    member = fleet.add(urls=[own, stray], group='lease = "2s";')
    await_error(member, own, stray, "different etcd clusters")
    answer = member.call("cutover", name="g", id="x", replicas=replicas(True))
    assert "different etcd clusters" in answer["error"]["message"]
    run = member.command("pause", "job")
    assert (run.returncode, "different etcd clusters" in run.stderr) == (5, True)

    member.group = member.group.replace(stray, fleet.etcd.urls[1])
    assert "error" not in member.reload(fleet_file())
    eventually(lambda: fleet.pairs("common/controls/latest/"), member.fleet_status)


def test_a_thousand_members_fit_in_an_answer(own_fleet):
    fleet = own_fleet(flags=QUICK)
    (member,) = fleet.start(1, NO_MONITORS)
    (own,) = fleet.pairs("members/").values()
    report = encoded(own["value"].ljust(4096))
    for start in range(1, 1001, 100):
        keys = [encoded(f"{fleet.prefix}members/{n:x}") for n in range(start, start + 100)]
        fleet.etcd.call(
            "kv/txn", success=[{"request_put": {"key": k, "value": report}} for k in keys]
        )
    eventually(lambda: len(member.fleet_status().get("members", ())) == 1001)


def test_a_full_etcd_is_named(own_fleet):
    fleet = own_fleet(flags=("--quota-backend-bytes=1", *QUICK))
    await_error(fleet.add(), f"etcd at {fleet.etcd.urls[0]}: it is out of space; run etcdctl's")


def test_an_etcd_with_no_leader_is_named_with_each_nodes_fault(own_fleet):
    fleet = own_fleet(size=2, flags=QUICK)
    alive, dead = fleet.etcd.nodes
    dead.crash()
    await_error(fleet.add(), f"{alive.url}: it has no leader", f"{dead.url}: cannot connect")


def test_the_wrong_port_or_scheme_is_named(fleet):
    node = fleet.etcd.nodes[0]
    on_peer_port = fleet.add(urls=[node.peer_url])
    with_tls = fleet.add(urls=[node.url.replace("http", "https")])
    await_error(on_peer_port, f"{node.peer_url}: the answer (HTTP 404) is not etcd's")
    await_error(with_tls, "did not answer in TLS; it may want http://")


@contextlib.contextmanager
def impostor(answer):
    """A server that gives answer(path, body, token), as a status and a body, to every request."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle(self):
            with contextlib.suppress(OSError):
                super().handle()

        def do_POST(self):
            request = self.rfile.read(int(self.headers["Content-Length"])).decode()
            status, body = answer(self.path, request, self.headers["Authorization"])
            text = body if isinstance(body, str) else json.dumps(body)
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

    with http.server.ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()


def refusal(message):
    return 400, {"code": 3, "message": message}


def after_login(login, then=None):
    def answer(path, body, token):
        if path.endswith("authenticate"):
            return login(body)
        return then(token) if token else refusal("etcdserver: user name is empty")

    return answer


def giving(token):
    return lambda _: (200, {"header": {}, "token": token})


def with_range(found):
    """Grants a lease, and answers each operation of a transaction with this."""
    responses = [{"response_range": found}] * 4
    body = {"header": {"revision": "2"}, "ID": "1", "TTL": "3", "succeeded": True}
    return lambda *_: (200, {**body, "responses": responses})


def breaking_a_kept_connection(path, *_):
    if path.endswith("txn"):
        raise ConnectionResetError
    return with_range({})()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda *_: (200, "<html>It works!</html>"), "the answer (HTTP 200) is not etcd's"),
        (lambda *_: (200, {}), "is not etcd's"),
        (lambda *_: (200, " " * (33 << 20)), "the answer is longer than 33554432 bytes"),
        (lambda *_: (200, {"header": {}, "ID": "x"}), "answer to /v3/lease/grant is malformed"),
        (with_range({"kvs": [{"key": "*"}]}), "answer to /v3/kv/txn is malformed"),
        (with_range({"kvs": [{"key": encoded("foreign")}]}), "answer to /v3/kv/txn is malformed"),
        (breaking_a_kept_connection, "the connection broke before the answer"),
        (lambda *_: refusal("something\nnew"), "something"),
        (after_login(refusal), "the request failed"),
        (after_login(giving("secret.1"), refusal), "the request failed"),
        (after_login(giving("secret\r\nX: y")), "its token is malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_strange_answer_is_named_and_no_secret_is_quoted(fleet, answer, message):
    with impostor(answer) as url:
        member = add(fleet, LOGIN, password="secret", urls=[url])
        error = await_error(member, f"etcd at {url}: ", message)
        assert "secret" not in error + member.log().replace(str(member.folder), "")
        assert "\n" not in error
        assert member.stop() == 0


def has_revision(etcd, revision):
    try:
        return bool(etcd.call("kv/range", key=encoded("neighbour"), revision=revision))
    except urllib.error.HTTPError as error:
        assert "has been compacted" in error.read().decode()
        return False


def write(etcd):
    """As another user of that etcd. Returns the revision."""
    return int(etcd.call("kv/put", key=encoded("neighbour"))["header"]["revision"])


def may_compact(fleet):
    """Later releases of etcd let only root do so."""
    token = fleet.etcd.call("auth/authenticate", name=fleet.name, password=PASSWORD)["token"]
    with pytest.raises(urllib.error.HTTPError) as refused:
        fleet.etcd.nodes[0].call("kv/compaction", token, revision=2**40)
    return refused.value.code != 403


def test_history_is_compacted_only_above_the_size_and_only_when_old(secured):
    etcd = secured.etcd
    old = write(etcd)
    files = [fleet_file().replace("job", name) for name in ("small", "never")]
    member = add(secured, f'{TLS} {LOGIN} keep_history = "1s";', text=files[0])
    add(secured, f'{TLS} {LOGIN} keep_history = "1s"; compact_at = "0";', text=files[1])
    secured.leader("small")
    secured.leader("never")
    await_requests(member, 15)
    assert has_revision(etcd, old)

    member.group = member.group.replace("{", '{ compact_at = "1KiB";')
    assert "error" not in member.reload(files[0])
    if not may_compact(secured):
        eventually(lambda: "no permission to compact" in member.log(), member.log)
        return
    started = time.monotonic()
    recent = write(etcd)
    write(etcd)
    eventually(lambda: not has_revision(etcd, recent), member.log)
    assert time.monotonic() - started > 0.99
    assert etcd.call("kv/range", key=encoded("neighbour"))["kvs"]
    eventually(lambda: "compacted its history before revision" in member.log(), member.log)
