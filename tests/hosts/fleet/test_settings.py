"""The `fleet` group: how it may be typed, what a reload may change, and which files differ."""

import json
import random
import socket

import pytest
from cluster import fleet_file
from daemon import Daemon, eventually, replace
from driver import tidegate
from etcd import LOOPBACK, Certificates, free_port

SECRET = "hunter2-secret"
GATE = 'gates = { g = { kind = "cutover"; }; };'
LOGIN = 'user = "u"; password_file = "password";'
NODE = f'etcd = ["https://{LOOPBACK}:2379"];'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    files = Certificates(tmp_path_factory.mktemp("files"))
    key = files.client_key.read_text()
    for name, content in {
        "both.pem": files.client.read_text() + key,
        "locked.key": key.replace("PRIVATE", "ENCRYPTED PRIVATE"),
        "password": f"{SECRET}\n",
        "blank": "\r\n",
        "two_lines": f"u\n{SECRET}\n",
        "utf16": SECRET.encode("utf-16"),
        "latin1": f"{SECRET}é".encode("latin-1"),
    }.items():
        replace(files.folder / name, content, 0o600)
    replace(files.folder / "public", SECRET, 0o644)
    return files.folder


def check(folder, keys):
    name = "" if keys.startswith("name") else 'name = "prod";'
    replace(folder / "t.conf", f"{GATE} serve = {{ fleet = {{ {name} {keys} }}; }};")
    result = tidegate("check", "-c", folder / "t.conf")
    assert SECRET not in result.stdout + result.stderr
    return result


def test_check_shows_the_group_and_its_output_is_accepted(folder):
    shown = check(folder, f'{NODE} {LOGIN} ca_file = "ca.pem"; cert_file = "both.pem";').stdout
    for line in ('lease = "3s";  # default', 'compact_at = "1GiB";  # default', 'user = "u";'):
        assert line in shown
    replace(folder / "shown.conf", shown)
    assert tidegate("check", "-c", folder / "shown.conf").returncode == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", "fleet.etcd: is required"),
        ('etcd = "a:2379,b:2379";', "fleet.etcd: must be a list"),
        ("etcd = [];", "needs a node"),
        ('etcd = [" , "];', "needs a node"),
        ('etcd = ["a", "unix:///run/etcd"];', "etcd[1]: must be a URL such as"),
        ('etcd = ["http:/a"];', "must be a URL such as"),
        ('etcd = ["a:99999"];', "must be a URL such as"),
        ('etcd = ["a:2379;b:2379"];', "must be a URL such as"),
        ('etcd = ["node0=http://a:2380"];', "must be a URL such as"),
        (f'etcd = ["https://u:{SECRET}@a"];', "cannot hold a login"),
        (f'etcd = ["http://a/{"x" * 400}"];', "is longer than 400 bytes"),
        (f"etcd = {json.dumps([f'n{n}' for n in range(17)])};", "more than 16 nodes"),
        (f'name = ""; {NODE}', "fleet.name: must have 1 to 127 bytes"),
        (f'name = "prod/common"; {NODE}', "fleet.name: may have only"),
        (f'{NODE} member = "a\\nb";', "holds a control character"),
        (f'{NODE} lease = "1s";', "fleet.lease: must be at least"),
        (f'{NODE} compact_at = "lots";', "must be a size"),
        (f'{NODE} compact_at = "1G/s";', "must be a size"),
        ('etcd = ["http://a:2379"]; ca_file = "ca.pem";', "needs https://, but a node is http://a"),
        (f'{NODE} ca_file = "";', "ca_file: is empty"),
        (f'{NODE} ca_file = "absent";', "absent: No such file"),
        (f'{NODE} ca_file = ".";', "is not a regular file"),
        (f'{NODE} ca_file = "password";', "holds no CERTIFICATE in PEM"),
        (f'{NODE} cert_file = "client.pem";', "holds no PRIVATE KEY in PEM"),
        (f'{NODE} cert_file = "client.key"; key_file = "client.pem";', "holds no CERTIFICATE"),
        (f'{NODE} cert_file = "client.pem"; key_file = "locked.key";', "needs a passphrase"),
        (f'{NODE} key_file = "client.key";', "cert_file: is required with key_file"),
        (f'{NODE} user = "u";', "password_file: is required with user"),
        (f'{NODE} password_file = "password";', "user: is required with password_file"),
        (f'{NODE} user = "u:{SECRET}";', "the password goes in password_file"),
        (f'{NODE} user = "u"; password = "{SECRET}";', "password_file"),
        (f'{NODE} user = "u"; password_file = "blank";', "must hold only the password"),
        (f'{NODE} user = "u"; password_file = "two_lines";', "as one line"),
        (f'{NODE} user = "u"; password_file = "latin1";', "of UTF-8"),
        (f'{NODE} user = "u"; password_file = "utf16";', "UTF-16"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_mistake_is_named(folder, keys, message):
    result = check(folder, keys)
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("etcd1", "http://etcd1:2379"),
        ("HTTP://etcd1/", "http://etcd1:80"),
        ("etcd1:99/proxy/v3/", "http://etcd1:99/proxy"),
        ("localhost,192.0.2.1:2379", "http://192.0.2.1:2379"),
        ("[2001:db8::1]", "http://[2001:db8::1]:2379"),
        ("127.0.0.1.example", "http://127.0.0.1.example:2379"),
        ("localhost.example", "http://localhost.example:2379"),
    ],
)
def test_a_password_may_not_leave_the_machine_unencrypted(folder, typed, url):
    refusal = check(folder, f'etcd = ["{typed}"]; {LOGIN}').stderr
    assert f" {url} would get the password unencrypted" in refusal


def test_a_password_may_go_over_loopback_or_tls(folder):
    for keys in (
        'etcd = ["localhost", "127.9.9.9:1", "http://[::1]:2379", "https://etcd1"];',
        'etcd = ["etcd1"]; ca_file = "ca.pem";',
    ):
        result = check(folder, keys + LOGIN)
        assert (result.returncode, result.stderr) == (0, "")


def test_a_password_that_all_may_read_gets_a_warning(folder):
    result = check(folder, f'{NODE} user = "u"; password_file = "public";')
    assert result.returncode == 0
    assert "public is open to every user" in result.stderr


def test_a_node_may_be_typed_in_the_usual_ways(fleet):
    url, port = fleet.etcd.urls[0], fleet.etcd.nodes[0].port
    dead = f"{LOOPBACK}:{free_port()}"
    forms = [f"{LOOPBACK}:{port}", f"localhost:{port}", f"{url}/", f"{url}/v3/", url.upper()]
    forms += [f" {url}\n", f"{dead},{url},", f"{url}, {dead}"]
    for member in [fleet.add(urls=[form]) for form in forms]:
        member.await_connected()


def test_a_member_is_named_after_its_host_and_process(fleet):
    member = fleet.add()
    member.stop()
    member.write(fleet_file().replace("FLEET", member.group.replace('member = "m0";', "")))
    member.start()
    member.await_connected()
    assert member.fleet_status()["member"] == f"{socket.gethostname()}:{member.process.pid}"
    assert "error" not in member.call("reload")


def test_a_reload_cannot_join_leave_or_rename(fleet, tmp_path):
    (member,) = fleet.start(1)
    group = member.group
    for changed, message in (
        ("", f'leaving the fleet "{fleet.name}" needs a restart'),
        (group.replace(fleet.name, "new"), f'name: cannot change from "{fleet.name}" without'),
        (group.replace('"m0"', '"m1"'), 'member: cannot change from "m0" without a restart'),
        (group.replace("{", '{ lease = "9s";'), "lease: cannot change without a restart"),
    ):
        assert message in member.reload(fleet_file().replace("FLEET", changed))["error"]["message"]
    member.await_connected()

    alone = Daemon(tmp_path / "alone.conf", GATE)
    try:
        refusal = alone.reload(f"{GATE} serve = {{ {group} }};")["error"]["message"]
        assert "joining a fleet needs a restart" in refusal
    finally:
        alone.stop()


def test_a_reload_changes_the_nodes(fleet):
    dead = f"http://{LOOPBACK}:{free_port()}"
    member = fleet.add(urls=[dead])
    wanted = f"etcd at {dead}: cannot connect: Connection refused"
    eventually(lambda: member.fleet_status()["error"] == wanted, member.fleet_status)
    member.group = member.group.replace(dead, fleet.etcd.urls[0])
    assert "error" not in member.reload(fleet_file())
    member.await_connected()


RULES = 'rules = ({ prefix = { k = "1"; }; to = "x"; }, { prefix = { k = "2"; }; to = "y"; })'
# A list stands for a group, whose keys may come in any order.
SETTINGS = [
    ("monitors", [("a", ["max_limit = 900", 'smoothing = "60s"']), ("b", ["max_limit = 800"])]),
    ("gates", [("g", ['kind = "cutover"'])]),
    ("routers", [("r", [("backends", [("x", []), ("y", [])]), RULES])]),
    ("serve", [("monitors", [("a", [("signal", ['file = "signal"']), 'interval = "2s"'])])]),
]


def typed(keys, chance):
    lines = [
        f"{key};" if isinstance(key, str) else f"{key[0]} = {{{typed(key[1], chance)}}};"
        for key in chance.sample(keys, len(keys))
    ]
    return "".join(chance.choice(["", "\r\n\t", " # default\n", "/* } */"]) + x for x in lines)


def file_from(seed, *changes):
    text = typed(SETTINGS, random.Random(seed)).replace("serve = {", "serve = { FLEET")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return text


def digests(fleet):
    def look():
        reports = [json.loads(pair["value"]) for pair in fleet.pairs("members/").values()]
        found = {report["name"]: report["digest"] for report in reports}
        return len(found) == len(fleet.members) and found

    return eventually(look)


def test_only_the_shared_settings_make_a_file_differ(fleet):
    same = [
        ('"60s"', '"1m"'),
        ("max_limit = 800", "max_limit = 800; observe = false"),
        ("gates", 'state_dir = "."; gates'),
        ("FLEET", 'FLEET listen = "127.0.0.1:0"; token_file = "token"; socket = "t.conf.sock";'),
    ]
    for seed, change in enumerate(same):
        fleet.add(file_from(seed, change), group=f'lease = "{seed + 3}s";')
    fleet.add(file_from(len(same)))
    assert len(set(digests(fleet).values())) == 1

    different = [
        [("900", "901")],
        [("900", "SWAP"), ("800", "900"), ("SWAP", "800")],
        [
            ('"1"; }; to = "x"', "SWAP"),
            ('"2"; }; to = "y"', '"1"; }; to = "x"'),
            ("SWAP", '"2"; }; to = "y"'),
        ],
        [('"cutover"', '"reassign"')],
        [('"2s"', '"3s"')],
        [("gates", 'plugin = "classic"; gates')],
    ]
    for changes in different:
        fleet.add(file_from(0, *changes))
    assert len(set(digests(fleet).values())) == 1 + len(different)

    assert "error" not in fleet.members[-1].reload(file_from(9))
    eventually(lambda: len(set(digests(fleet).values())) == len(different))


def test_a_sources_own_secrets_do_not_make_a_file_differ(fleet):
    url = f"https://{LOOPBACK}:{free_port()}"
    for keys in ("", 'token_file = "token";', 'ca_file = "mine.pem";'):
        fleet.add(fleet_file(job=f'signal = {{ probe = "{url}"; {keys} }};'))
    assert len(set(digests(fleet).values())) == 1
