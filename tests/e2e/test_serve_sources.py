"""Where `tidegate serve` gets its readings, and what it makes of a source that fails."""

import itertools
import os
import socket
import statistics
import time
from pathlib import Path

import pytest
from daemon import HANG, eventually, is_running, paced, replace, source, text_of, words
from sources import await_failure, expect_missing, scraped, signals

PAGE = """\
# HELP lag Seconds behind.
# TYPE lag gauge
lag_total 1000
lag{replica="a",zone="x"} 3
lag{zone="x", replica="b \\"} 9\\n"} 4.5e0 1700000000000\r
lag{replica="c",zone="y",} 20
stopped NaN
"""


@pytest.fixture
def deaf_url():
    """A port that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        yield f"http://127.0.0.1:{deaf.getsockname()[1]}/"


def is_near(daemon, rate):
    return daemon.monitor()["signal"] == pytest.approx(rate, rel=0.1)


@pytest.mark.parametrize("text", [b"12.5", b"\xef\xbb\xbf 12.5\r\n\r\n", b"1.25e1\n"])
def test_a_file_gives_its_number(serve, tmp_path, text):
    replace(tmp_path / "signal", text)
    serve(paced(source('file = "signal"; scale = 2;'))).await_monitor(signal=25)


@pytest.mark.parametrize(
    ("text", "seconds"), [(" 00:01:30.25", 90.25), ("1 day 00:00:01", 86401), ("-00:00:00.004", 0)]
)
def test_an_interval_from_psql_is_seconds(serve, text, seconds):
    serve(paced(source(words("printf", "%s\\n\\n", text)))).await_monitor(signal=seconds)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "gave nothing"),
        ("NaN", 'gave "NaN"'),
        ("inf", 'gave "inf"'),
        ("1e999", "not finite"),
        ("-1", "negative"),
        ("12,5", 'gave "12,5", not one number'),
        ("1\n2\n", "not one number"),
        ("01:30", "or an interval such as 00:01:30"),
        ("-00:00:05.5", "negative"),
        ("5".encode("utf-16"), "UTF-16"),
        ("1" * 5000, "longer than 4096 bytes"),
    ],
    ids=lambda value: repr(value[:8]),
)
def test_a_file_with_no_usable_number_is_missing(serve, tmp_path, text, cause):
    replace(tmp_path / "signal", text)
    daemon = serve(paced(source('file = "signal";')))
    expect_missing(daemon, cause)


def test_a_file_that_is_absent_a_fifo_or_old_is_missing_until_it_is_written(serve, tmp_path):
    daemon = serve(paced(source('file = "signal";')))
    expect_missing(daemon, "cannot open signal: No such file")
    os.mkfifo(tmp_path / "signal")
    expect_missing(daemon, "not a regular file")
    replace(tmp_path / "old", 3)
    os.utime(tmp_path / "old", (0, time.time() - 301))
    (tmp_path / "old").rename(tmp_path / "signal")
    expect_missing(daemon, "max_age (5m)")

    replace(tmp_path / "signal", 4)
    assert daemon.await_monitor(signal=4)["sources"]["signal"]["error"] is None
    assert "monitor m: signal works again" in daemon.log()


def test_each_reading_has_its_own_source(serve):
    readings = {"signal": 1, "override": 9, "used": 3, "demand": 4}
    job = "".join(source(words("echo", str(value)), role) for role, value in readings.items())
    daemon = serve(paced(job, "force_min_at = 9;"))
    daemon.await_monitor(action="force_min", limit=100)
    assert readings.items() <= daemon.call("history", name="m")["entries"][0].items()


def test_a_command_runs_in_the_files_folder_and_may_leave_a_child(serve, tmp_path):
    replace(tmp_path / "measure", "#!/bin/sh\necho noise >&2; cat reading; sleep 1 &", 0o755)
    replace(tmp_path / "reading", 42)
    serve(paced(source(words("./measure")))).await_monitor(signal=42)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["sh", "-c", "echo 0; echo denied >&2; exit 3"], "sh exited with 3: denied"),
        (["sh", "-c", "echo 0; kill -9 $$"], "killed by signal 9"),
        (["true"], "gave nothing"),
        (["echo", "NULL"], 'gave "NULL"'),
        (["echo", "nan"], 'gave "nan"'),
        (["printf", "0\\0"], "NUL byte"),
        (["seq", "9999"], "printed more than 4096 bytes"),
        (["./absent"], "cannot run ./absent: No such file"),
    ],
)
def test_a_command_that_fails_is_missing(serve, command, cause):
    expect_missing(serve(paced(source(words(*command)))), cause)


def test_a_command_that_prints_without_end_is_refused_for_that(serve):
    expect_missing(serve(paced(source(words("yes", "5")))), "printed more than 4096 bytes")


def test_a_command_that_hangs_is_missing_and_is_killed_with_its_children(serve, tmp_path):
    daemon = serve(paced(f'signal = {{ {words(*HANG)} timeout = "100ms"; }};'))
    expect_missing(daemon, "did not finish in 100ms")
    child = eventually(lambda: text_of(tmp_path / "hung")).split()[0]
    eventually(lambda: not is_running(child))


def test_hung_sources_delay_no_other_monitor(serve, deaf_url):
    jobs = {
        "command": words(*HANG),
        "probe": f'probe = "{deaf_url}";',
        "page": f'prometheus = "{deaf_url}"; metric = "lag";',
        "m": words("echo", "0"),
    }
    monitors = "".join(f"{name} = {{ enabled = true; }};" for name in jobs)
    served = "".join(
        f'{name} = {{ interval = "10ms"; signal = {{ timeout = "1h"; {keys} }}; }};'
        for name, keys in jobs.items()
    )
    daemon = serve(f"monitors = {{ {monitors} }}; serve = {{ monitors = {{ {served} }}; }};")
    daemon.await_ticks(10)
    assert [daemon.ticks(name) for name in ("command", "probe", "page")] == [0, 0, 0]
    assert daemon.call("set_limit", name="command", limit=0)["limit"] == 0


def test_a_lost_signal_takes_back_a_raised_limit(serve, tmp_path):
    replace(tmp_path / "signal", 0)
    daemon = serve(paced(source('file = "signal"; timestamps = false;'), 'stale_after = "100ms";'))
    daemon.await_monitor(limit=2000)
    (tmp_path / "signal").unlink()
    daemon.await_monitor(limit=1000, action="unavailable")


def test_so_does_the_end_of_ticks_through_the_api(serve):
    daemon = serve(paced(keys='stale_after = "100ms";'))
    assert daemon.call("tick", name="m", signal=0)["limit"] == 1500
    daemon.await_monitor(limit=1000, action="unavailable")


@pytest.mark.parametrize(("keys", "percent"), [("", 40), ('stall = "full";', 10)])
def test_pressure_is_the_percent_of_time_stalled(serve, tmp_path, keys, percent):
    def stall():
        line = "{} avg10=99.00 avg60=99.00 avg300=99.00 total={:.0f}\n"
        now = time.monotonic()
        replace(
            tmp_path / "stalls", line.format("some", 4e5 * now) + line.format("full", 1e5 * now)
        )

    stall()
    daemon = serve(paced(source(f'pressure = "./stalls"; {keys}')).replace("20ms", "100ms"))
    daemon.await_monitor(signal=0)
    assert signals(daemon)[0] is None
    eventually(lambda: stall() or is_near(daemon, percent))


def test_the_kernels_pressure_is_read_if_it_has_any(serve):
    daemon = serve(paced(source('pressure = "cpu";')))
    try:
        Path("/proc/pressure/cpu").read_text()
    except OSError:
        expect_missing(daemon, "/proc/pressure/cpu")
    else:
        eventually(lambda: daemon.monitor()["signal"] is not None)


def test_a_file_without_pressure_is_missing(serve, tmp_path):
    replace(tmp_path / "pressure", "some avg10=0.00 total=5\n")
    daemon = serve(paced(source('pressure = "./pressure"; stall = "full";')))
    expect_missing(daemon, 'no "full" line')


def test_a_probe_reads_milliseconds(serve, site):
    site.answer = lambda: time.sleep(0.06) or (200, "ok")
    daemon = serve(paced(source(f'probe = "{site.url}";')))
    assert 60 <= daemon.await_monitor(action="down")["signal"] < 30000


def test_a_probe_that_times_out_reads_as_its_timeout(serve, deaf_url):
    daemon = serve(paced(f'signal = {{ probe = "{deaf_url}"; timeout = "70ms"; }};'))
    daemon.await_monitor(limit=100, action="down")
    assert set(signals(daemon)) == {70}
    assert "cannot show overload" not in daemon.log()


@pytest.mark.parametrize("levels", ["busy = 71;", "busy = 71; stop_at = 500;"])
def test_a_probe_that_times_out_under_busy_shows_no_room(serve, deaf_url, levels):
    daemon = serve(paced(f'signal = {{ probe = "{deaf_url}"; timeout = "70ms"; }};', levels))
    daemon.await_ticks(3)
    assert set(signals(daemon)) == {None}
    assert daemon.http("HEAD", "/check/app/mysql/m").status == 500
    await_failure(daemon, "no answer in 70ms")


def test_a_timeout_under_busy_is_pointed_out(serve, site):
    daemon = serve(paced(f'signal = {{ probe = "{site.url}"; }};'))
    eventually(lambda: "the probe's timeout is under busy" in daemon.log())


def test_a_probe_that_fails_fast_is_missing_and_shows_no_password(serve, site):
    site.answer = lambda: (503, "")
    with_password = site.url.replace("//", "//me:secret@")
    daemon = serve(paced(source(f'probe = "{with_password}";')))
    expect_missing(daemon, "HTTP 503")
    assert "secret" not in daemon.log() + str(daemon.monitor())

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        daemon = serve(paced(source(f'probe = "http://127.0.0.1:{closed.getsockname()[1]}/";')))
        expect_missing(daemon, "Connection refused")


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ('metric = "lag_total";', 1000),
        ('metric = "lag"; labels = { replica = "a"; };', 3),
        ('metric = "lag"; labels = { replica = "b \\"} 9\\n"; }; scale = 1000;', 4500),
        ('metric = "lag"; labels = { zone = "x"; }; combine = "sum";', 7.5),
        ('metric = "lag"; combine = "max";', 20),
        ('metric = "lag"; labels = { zone = "!=x"; };', 20),
        ('metric = "lag"; labels = { replica = "!=a|c"; };', 4.5),
        ('metric = "lag"; labels = { zone = "x"; replica = "!=a"; absent = ""; };', 4.5),
        ('metric = "lag_total"; labels = { zone = "!=x"; };', 1000),
        ('metric = "absent|lag_total|lag";', 1000),
    ],
)
def test_a_prometheus_sample(serve, site, keys, value):
    site.answer = lambda: (200, PAGE.replace("1700000000000", f"{time.time() * 1000:.0f}"))
    serve(paced(source(f'prometheus = "{site.url}"; {keys}'))).await_monitor(signal=value)


@pytest.mark.parametrize(
    ("answer", "keys", "cause"),
    [
        ((200, PAGE), 'metric = "la";', "no series of la matches"),
        ((200, PAGE), 'metric = "lag"; labels = { zone = "xx"; };', "no series"),
        ((200, PAGE), 'metric = "lag";', "several series of lag match"),
        ((200, PAGE), 'metric = "stopped";', 'stopped is "NaN"'),
        ((200, 'lag{a="b} 1\n'), 'metric = "lag";', "malformed labels"),
        ((200, PAGE), 'metric = "lag"; labels = { zone = ""; };', "matches `labels`"),
        ((200, PAGE), 'metric = "lag_total"; labels = { zone = "!="; };', "matches `labels`"),
        (
            (200, 'lag{a="x",a="x"} 1'),
            'metric = "lag"; labels = { a = "x"; b = "y"; };',
            "no series",
        ),
        ((200, 'lag{a="x",b="y",a="x"} 1'), 'metric = "lag";', "a is repeated"),
        (
            (200, 'lag{a="x",b=""} 1\nlag{a="x"} 1'),
            'metric = "lag"; combine = "sum";',
            "listed twice",
        ),
        ((200, "lag 1 noon"), 'metric = "lag";', '"noon" for a timestamp'),
        ((200, '{"status":"success"}'), 'metric = "lag";', "the reply is JSON"),
        ((400, '{"status":"error"}'), 'metric = "lag";', "HTTP 400; the reply is JSON"),
        ((200, "<html>"), 'metric = "lag";', "the reply is HTML"),
        ((200, 'lag_bucket{le="1"} 1'), 'metric = "lag";', "histogram or summary"),
        ((200, "lag_sum 1\nlag_count 1"), 'metric = "lag";', 'per = "lag_count"'),
        ((200, "lag_total 1"), 'metric = "lag";', "the page has lag_total"),
        ((200, "lag\n1\n"), 'metric = "lag";', "not a finite number"),
        ((200, "lag 1\n\0\nlag 2\n"), 'metric = "lag"; combine = "sum";', "a NUL byte"),
        ((500, "lag 0\n"), 'metric = "lag";', "HTTP 500"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_page_without_the_sample_is_missing(serve, site, answer, keys, cause):
    site.answer = lambda: answer
    expect_missing(serve(paced(source(f'prometheus = "{site.url}"; {keys}'))), cause)


def test_a_page_that_times_out_is_missing(serve, deaf_url):
    job = f'signal = {{ prometheus = "{deaf_url}"; metric = "lag"; timeout = "50ms"; }};'
    expect_missing(serve(paced(job)), "no answer in 50ms")


def test_a_prometheus_rate_is_per_second_and_skips_a_reset(serve, site):
    site.answer = lambda: (200, f"served_total {5e9 + 300 * time.monotonic()}\n")
    daemon = serve(
        paced(source(f'prometheus = "{site.url}"; metric = "served_total"; rate = true;'))
    )
    eventually(lambda: is_near(daemon, 300))
    assert signals(daemon)[0] is None

    site.answer = lambda: (200, f"served_total {7 * time.monotonic()}\n")
    eventually(lambda: is_near(daemon, 7))
    assert "the counter was reset" in daemon.log()
    assert None in signals(daemon)[1:]


@pytest.mark.parametrize(("keys", "when_idle"), [("", None), ("idle = 2;", 2)])
def test_a_mean_is_one_counters_growth_over_anothers(serve, site, keys, when_idle):
    def answer():
        site.requests += site.step
        return 200, f"wait_sum {100 + site.requests / 4}\nwait_count {site.requests}\n"

    site.requests, site.step, site.answer = 0, 8, answer
    mean = f'metric = "wait_sum"; per = "wait_count"; scale = 1000; {keys}'
    daemon = serve(paced(source(f'prometheus = "{site.url}"; {mean}')))
    daemon.await_monitor(signal=250)
    daemon.await_ticks()  # until the counters have a rate
    site.step = 0
    daemon.await_monitor(signal=when_idle)


@pytest.mark.parametrize(
    ("page", "keys"),
    [
        ("lag {read}e300\ncount {read}e-300\n", 'per = "count";'),
        ('lag{{a="1"}} 1e308\nlag{{a="2"}} 1e308\n', ""),
    ],
)
def test_a_mean_or_sum_that_overflows_is_missing(serve, site, page, keys):
    reads = itertools.count(1)
    site.answer = lambda: (200, page.format(read=next(reads)))
    daemon = serve(paced(scraped(site, f'combine = "sum"; {keys}')))
    expect_missing(daemon, "the reading is not finite")


@pytest.mark.parametrize("per_second", [1000, 1], ids=["prometheus", "openmetrics"])
def test_a_sample_is_as_old_as_its_timestamp(serve, site, per_second):
    behind = [600]
    site.answer = lambda: (200, f"lag 0 {int((time.time() - behind[0]) * per_second)}\n")
    daemon = serve(paced(scraped(site), 'stale_after = "5m";'))
    daemon.await_ticks()
    daemon.await_monitor(limit=1000, action="unavailable")
    behind[0] = 60
    daemon.await_monitor(limit=2000)


@pytest.mark.parametrize(
    ("ahead", "cause"),
    [(-3.5 * 3600, "is 3h"), (-3e7, "past stale_after"), (-time.time(), "old"), (3600, "ahead of")],
    ids=["hours", "a year", "1970", "future"],
)
def test_a_sample_stamped_far_from_now_is_missing_unless_stamps_are_off(serve, site, ahead, cause):
    site.answer = lambda: (200, f"lag 0 {int((time.time() + ahead) * 1000)}\n")
    daemon = serve(paced(scraped(site) + scraped(site, role="remaining")))
    expect_missing(daemon, cause)
    assert cause in daemon.monitor()["sources"]["remaining"]["error"]
    daemon.reload(paced(scraped(site, "timestamps = false;")))
    daemon.await_monitor(limit=2000)


def test_a_timestamp_that_is_a_little_ahead_ages_from_when_it_was_first_seen(serve, site):
    page = f"lag 0 {time.time() + 50} # an exemplar\n"
    site.answer = lambda: (200, page)
    daemon = serve(paced(scraped(site), 'stale_after = "1h";'))
    daemon.await_monitor(signal=0)
    daemon.reload(paced(scraped(site), 'stale_after = "100ms";'))
    daemon.await_monitor(limit=1000, action="unavailable")


@pytest.mark.parametrize("plugin", ["classic", "adaptive"])
def test_a_file_that_is_not_rewritten_does_not_go_on_raising_the_limit(serve, tmp_path, plugin):
    def config(keys=""):
        job = source(f'file = "signal"; {keys}') + "infer_used = false;"
        text = paced(job, top=f'plugin = "{plugin}";')
        return text.replace("max_limit = 2000", "max_limit = 1000000")

    def write_as_of(seconds_ago):
        replace(tmp_path / "old", 0)
        os.utime(tmp_path / "old", (0, time.time() - seconds_ago))
        (tmp_path / "old").rename(tmp_path / "signal")

    def limit():
        return daemon.monitor()["limit"]

    write_as_of(120)
    daemon = serve(config())
    daemon.await_ticks(20)
    assert daemon.monitor()["signal"] == 0
    assert limit() == 1000
    eventually(lambda: write_as_of(0) or limit() > 2000)

    write_as_of(120)
    daemon.reload(config('max_age = "0s";'))
    wanted = limit() + 2000
    eventually(lambda: limit() > wanted)


def test_a_signals_file_is_missing_at_stale_after_and_any_other_at_max_age(serve, tmp_path):
    replace(tmp_path / "number", 7)
    os.utime(tmp_path / "number", (0, time.time() - 60))
    job = source('file = "number";') + source('file = "number";', "used")
    daemon = serve(paced(job, 'stale_after = "30s";'))
    expect_missing(daemon, "past stale_after")
    assert daemon.call("history", name="m")["entries"][-1]["used"] == 7


def test_a_counters_rate_goes_by_its_timestamps_and_holds_between_them(serve, site):
    now = int(time.time() * 1000)
    site.answer = lambda: (200, f"lag 100 {now - 15000}\n")
    daemon = serve(paced(scraped(site, "rate = true;")))
    daemon.await_ticks()
    assert daemon.monitor()["signal"] is None
    site.answer = lambda: (200, f"lag 400 {now}\n")
    daemon.await_monitor(signal=20)
    daemon.await_ticks()
    assert daemon.monitor()["signal"] == 20


def test_a_rate_over_series_that_are_sampled_at_different_times(serve, site):
    start = int(time.time() * 1000) - 20000

    def show(*seconds):
        """The counters grow by 1 and by 19 a second."""
        lines = (
            f'lag{{n="{rate}"}} {500 + rate * at} {start + 1000 * at}\n'
            for rate, at in zip((1, 19), seconds, strict=True)
        )
        page = "".join(lines)
        site.answer = lambda: (200, page)

    show(0, 1)
    daemon = serve(paced(scraped(site, 'rate = true; combine = "sum";'), 'stale_after = "1h";'))
    daemon.await_ticks()
    for seconds in ((5, 6), (15, 6), (15, 16), (15, 20)):
        show(*seconds)
        daemon.await_ticks(3)
        assert daemon.monitor()["signal"] == 20


def test_a_counter_that_grows_under_one_timestamp_goes_by_the_time_between_reads(serve, site):
    stamp = int(time.time()) - 1
    reads = itertools.count()
    site.answer = lambda: (200, f"lag {next(reads)} {stamp}\n")
    daemon = serve(paced(scraped(site, "rate = true;"), 'stale_after = "1h";'))
    daemon.await_ticks(10)
    rates = [tick["signal"] for tick in daemon.call("history", name="m")["entries"][1:]]
    # One more at each read, and reads are 20 ms apart or more on average.
    assert 0 < statistics.median(rate or 0 for rate in rates) < 500


def test_a_source_with_an_interval_is_repeated_and_ages(serve, tmp_path):
    hourly = source(words("sh", "-c", "echo >> reads; echo 3") + 'interval = "1h";')
    daemon = serve(paced(hourly, 'stale_after = "2h";'))
    daemon.await_ticks(5)
    assert (daemon.monitor()["signal"], text_of(tmp_path / "reads")) == (3, "\n")
    daemon.reload(paced(hourly, 'stale_after = "100ms";'))
    daemon.await_monitor(signal=None, action="unavailable")
