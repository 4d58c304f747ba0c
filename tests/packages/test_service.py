"""The core packages, and the daemon under its real unit."""

import pytest

FILE = "/etc/tidegate/tidegate.conf"
# A link to a cgroup, whose place differs between machines.
JOB = "/srv/cgroup"
EVERY_KIND = f"""
plugin = "classic";
state_dir = "/var/lib/tidegate";
monitors = {{
  copy = {{ enabled = true; limit = 100; min_limit = 5; ramp_up = 50; ramp_down = 50; }};
  kinds = {{ plugin = "/srv/own.so"; enabled = true; signals = {{
    cpu = {{ busy = 1; }}; group = {{ busy = 1; }}; command = {{ busy = 1; }};
    probe = {{ busy = 1; }}; page = {{ busy = 1; }}; }}; }};
}};
serve = {{
  socket = "/run/tidegate/tidegate.sock"; listen = "127.0.0.1:9777";
  monitors = {{
    copy = {{ interval = "50ms"; signal = {{ file = "/srv/signal"; timeout = "9s"; }};
      actuators = (
        {{ file = "/run/tidegate/copy.limit"; on_pause = "zero"; }},
        {{ file = "{JOB}/cgroup.freeze"; template = "{{paused?1:0}}"; }},
        {{ command = ["sh", "-c", "echo $0 >/srv/job/limit", "{{limit}}"]; on_pause = "floor"; }}
      ); }};
    kinds = {{ signals = {{
      cpu = {{ pressure = "cpu"; }};
      group = {{ pressure = "{JOB}/io.pressure"; }};
      command = {{ command = ["echo", "0"]; }};
      probe = {{ probe = "http://localhost:9777/healthz"; }};
      page = {{ prometheus = "http://127.0.0.1:9777/metrics"; metric = "tidegate_generation"; }};
    }}; }};
  }};
}};
"""


@pytest.fixture(scope="module")
def installed(machine):
    machine.install("libtidegate1", "tidegate")
    machine(f"cp {FILE} /srv/default.conf")
    return machine


@pytest.fixture
def running(installed):
    installed(f"cp /srv/default.conf {FILE}; systemctl reset-failed; systemctl start tidegate")
    yield installed
    installed("systemctl disable --now tidegate; rm -rf /var/lib/tidegate")


def limit_file(machine):
    return machine("cat /run/tidegate/backfill.limit")


def test_installing_neither_enables_nor_starts_it(installed):
    installed.install("tidegate")
    states = installed.attempt("systemctl is-enabled tidegate || systemctl is-active tidegate")
    assert states.stdout.split() == ["disabled", "inactive"]


def test_systemd_finds_the_unit_sound_and_confined(installed):
    verified = installed.attempt("systemd-analyze verify --man=no tidegate.service")
    assert (verified.returncode, verified.stdout + verified.stderr) == (0, "")
    installed("systemd-analyze security --threshold=20 tidegate.service")


def test_the_default_file_paces_a_job_and_a_pause_outlasts_an_upgrade(running):
    ask = "curl -sI -o /dev/null -w '%{http_code}' http://127.0.0.1:9777/check/job/host/backfill"
    running.follow("The service")
    running.awaits(f"tidegate status -c {FILE} && grep -x 100 /run/tidegate/backfill.limit")
    assert running(ask) == "200"
    running(f"tidegate pause -c {FILE} backfill")
    assert (running(ask), limit_file(running)) == ("417", "0")

    process = "systemctl show --value -p MainPID tidegate"
    before = running(process)
    assert running(f"stat -c %U /proc/{before}") == "tidegate"
    running.install("tidegate")
    assert running(process) not in (before, "0")
    assert running(ask) == "417"
    running("systemctl stop tidegate")
    assert limit_file(running) == "0"


def test_a_broken_file_fails_a_reload_and_a_start(running):
    running(f"echo 'monitors = {{' >>{FILE}")
    assert running.attempt("systemctl reload tidegate").returncode != 0
    assert "\ntidegate_last_reload_ok 0" in running("curl -s 127.0.0.1:9777/metrics")
    running.awaits(f"journalctl -u tidegate | grep {FILE}:")
    assert running.attempt("systemctl restart tidegate").returncode != 0


def test_every_kind_of_source_and_actuator_works_under_the_unit(running, request):
    running(f"""
        cp /usr/lib/*/tidegate/adaptive.so /srv/own.so; echo 0 >/srv/signal
        ln -s $(mktemp -d $(findmnt -nf -t cgroup2 -o TARGET)/job-XXXXXX) {JOB}
        chmod 755 {JOB}; chown tidegate {JOB}/cgroup.freeze""")
    # A cgroup outlives the container.
    request.addfinalizer(lambda: running(f"rmdir $(readlink {JOB})"))
    running.follow("What the unit allows")
    running.write(FILE, EVERY_KIND)
    running("systemctl reload tidegate")
    for signal, limit in ((80, 5), (0, 100)):
        running(f"echo {signal} >/srv/next; mv /srv/next /srv/signal")
        running.awaits(
            f"grep -x {limit} /run/tidegate/copy.limit && grep -x {limit} /srv/job/limit"
        )
    running(f"tidegate pause -c {FILE} copy")
    assert running(f"cat {JOB}/cgroup.freeze") == "1"

    ratios = "curl -s 127.0.0.1:9777/metrics | grep ^tidegate_monitor_signal_ratio | grep -cv NaN"
    running.awaits(f"[[ $({ratios}) == 5 ]] && tidegate status -c {FILE}")


def test_an_actuator_cannot_write_outside_the_units_folders(running):
    running("install -d -o tidegate /srv/closed")
    running(f"sed -i 's|/run/tidegate/backfill|/srv/closed/backfill|' {FILE}")
    running("systemctl reload tidegate")
    running.awaits(f"tidegate status -c {FILE} | grep 'Read-only file system'")


def test_the_headers_are_where_their_pkg_config_file_says(installed):
    installed.install("libtidegate-dev")
    installed("""
        pcfiledir=$(echo /usr/lib/*/pkgconfig); eval "$(grep '^[a-z]*=' $pcfiledir/tidegate.pc)"
        ls $includedir/tidegate/host.h $libdir/libtidegate.so $policydir/classic.so""")


@pytest.mark.parametrize("package", ["libtidegate1", "tidegate"])
def test_a_package_names_the_libraries_compiled_into_it_and_carries_their_terms(installed, package):
    field = installed(f"dpkg-deb --field /debs/{package}_*.deb Static-Built-Using")
    assert [each.split(" (= ")[0] for each in field.split(", ")] == ["jansson", "uthash", "xxhash"]
    terms = installed(f"cat /usr/share/doc/{package}/copyright")
    for holder in ("The tidegate authors", "Petri Lehtinen", "Troy D. Hanson", "Yann Collet"):
        assert holder in terms


def test_removing_stops_it_and_purging_keeps_the_store(running):
    running("apt-get purge -y tidegate")
    assert running.attempt("systemctl is-active tidegate").stdout == "inactive\n"
    running(f"test ! -e {FILE}; test -s /var/lib/tidegate/tidegate.db")
    running.install("tidegate")
