"""A source that is a PromQL query: in a real Prometheus, and on replies that it seldom gives."""

import json
import random
import urllib.parse

import pytest
from daemon import eventually, paced, replace, source
from driver import ROOT, tidegate
from prometheus import ODD_LABEL, scraped_service
from shipped import adapted
from sources import await_failure, expect_missing, signals, website

LEVELS = "busy = 5; stop_at = 60;"


def asking(url, query="lag", keys="", role="signal"):
    text = json.dumps(query, ensure_ascii=False)
    return source(f'prometheus = "{url}"; query = {text}; {keys}', role)


def watching(url, query="lag", keys="", more="", levels="busy = 5;"):
    return paced(asking(url, query, keys) + more, levels)


def vector(*values, **more):
    """A reply with a series for each value that is not None."""
    result = [
        {"metric": {"db": str(index)}, "value": [1, value]}
        for index, value in enumerate(values)
        if value is not None
    ]
    data = {"resultType": "vector", "result": result}
    return 200, json.dumps({"status": "success", "data": data, **more})


def answering(site, reply):
    site.answer = lambda: reply


def signal_source(daemon, name="m"):
    return daemon.monitor(name)["sources"]["signal"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with scraped_service(tmp_path_factory.mktemp("prometheus")) as scraped:
        yield scraped


@pytest.mark.parametrize(
    ("ending", "query", "keys", "reading"),
    [
        ("", 'lag{db="a"}', "", 3),
        ("/", f'lag{{db="{ODD_LABEL}"}} # a comment\n + 0.5', "", 4.5),
        ("/api/v1/query", "scalar(sum(lag))", "scale = 10;", 70),
        ("/?timeout=5s", "lag", 'combine = "max";', 4),
        ("", "lag", 'combine = "sum";', 7),
        ("", "0 / 0", "idle = 2; scale = 10;", 2),
    ],
)
def test_prometheus_gives_a_reading(serve, service, ending, query, keys, reading):
    daemon = serve(watching(service.url + ending, query, keys))
    assert daemon.await_monitor(signal=reading)["sources"]["signal"]["error"] is None


@pytest.mark.parametrize(
    ("query", "keys", "cause"),
    [
        ("sum(lag", "", "the query failed: bad_data: invalid parameter"),
        ("lag + on (job) lag", "", "the query failed: execution: found duplicate series"),
        ("lag", "", "aggregate them in the query, or set combine"),
        ("no_such_metric", "idle = 0;", "the result is empty"),
        ("vector(0 / 0) >= 0", "idle = 0;", "the result is empty"),
        ("lag and time() - timestamp(lag) < 0", "", "the result is empty"),
        ("0 / 0", "", "the result is NaN"),
        ("1 / 0", "idle = 0;", 'is "+Inf", not a finite number'),
        ("-1", "", "the result is negative"),
        ("lag[1m]", "", "a range of samples"),
        ('"3"', "", "neither a vector nor a scalar"),
    ],
)
def test_prometheus_gives_no_reading_and_status_says_why(serve, service, query, keys, cause):
    daemon = serve(watching(service.url, query, keys))
    expect_missing(daemon, cause)
    assert cause in daemon.command("status").stdout


@pytest.mark.parametrize("ending", ["/elsewhere", "/metrics"])
def test_a_wrong_path_asks_for_the_base_url(serve, service, ending):
    expect_missing(serve(watching(service.url + ending)), "give the server's base URL")


def test_the_shipped_file_tells_an_idle_service_from_a_stalled_or_lost_one(serve, service):
    changes = {"http://127.0.0.1:9090": service.url, "[1m]": "[2s]", '"5s"': '"100ms"'}
    text = adapted(ROOT / "conf/promql.conf", changes)
    daemon = serve(text.replace("prometheus = ", 'timeout = "30s"; prometheus = '))

    def await_error(words):
        eventually(
            lambda: words in (signal_source(daemon, "backfill")["error"] or ""),
            lambda: daemon.monitor("backfill"),
        )

    try:
        eventually(lambda: daemon.monitor("backfill")["signal"] == pytest.approx(199))
        service.state = "stalled"
        await_error("gives NaN while demand is")
        held = daemon.await_monitor("backfill", signal=None)["limit"]
        daemon.await_ticks(3, "backfill")
        assert daemon.monitor("backfill")["limit"] == held
        assert daemon.command("status").returncode == 5

        service.state = "idle"
        daemon.await_monitor("backfill", signal=0)
        status = daemon.command("status")
        assert status.returncode == 0
        assert "NaN counts as idle, because demand is 0" in status.stdout

        service.state = "down"
        await_error("the result is empty")
        assert "note" not in daemon.await_monitor("backfill", signal=None)["sources"]["signal"]
    finally:
        service.state = "serving"
        eventually(lambda: daemon.monitor("backfill")["signal"])


@pytest.mark.parametrize(
    ("ending", "path", "others"),
    [
        ("", "/api/v1/query", []),
        ("//", "/api/v1/query", []),
        ("/a%20b/c/", "/a%20b/c/api/v1/query", []),
        ("/api/v1/query/#top", "/api/v1/query", []),
        ("?dedup=true&x=a%26b", "/api/v1/query", [("dedup", "true"), ("x", "a&b")]),
    ],
)
def test_any_query_arrives_as_it_was_written(serve, site, ending, path, others):
    letters = [*map(chr, range(32, 127)), "\n", "\t", "é", "名", "%41", "&query=1"]
    query = "".join(random.Random(ending).sample(letters * 20, 20 * len(letters)))
    answering(site, vector("3"))
    serve(watching(site.url.rstrip("/") + ending, query)).await_monitor(signal=3)
    asked = urllib.parse.urlsplit(site.paths[0])
    assert (asked.path, urllib.parse.parse_qsl(asked.query)) == (path, [("query", query), *others])


def with_result(kind, result):
    return 200, json.dumps({"status": "success", "data": {"resultType": kind, "result": result}})


FAULTS = {
    "may be partial: a store is away": vector("1", warnings=["a store is away"]),
    "the server says that the result is partial": vector("1", isPartial=True),
    "empty, and the server warns": vector(warnings=["a store is away"]),
    "may be partial: no data": vector("NaN", warnings=["no data"]),
    'the result{db="1"} is negative': vector("1", "-1"),
    'is "fast", not a finite number': vector("fast"),
    "the query failed: too\\x1b many": (200, '{"status": "error", "error": "too\\u001b many"}'),
    "the query failed: timeout: slow": (503, '{"errorType": "timeout", "error": "slow"}'),
    "answered with HTTP 502": (502, "<html>"),
    "a redirect is not followed": (302, "", ("Location", "/")),
    "see the key token_file": (401, ""),
    "not a page of metrics": (200, "lag 3\n"),
    "not JSON at byte": (200, vector("1")[1][:-3]),
    "nests more than 32 deep": (200, "[" * 100),
    "not a successful query's result": (200, "[]"),
    "has no sample of the form": with_result("scalar", [1]),
    "is a histogram": with_result("vector", [{"metric": {}, "histogram": [1, {}]}]),
    "malformed labels": with_result("vector", [{"metric": {"a": []}, "value": [1, "1"]}]),
    "or more than 128": with_result("vector", [{"metric": dict.fromkeys(range(129), "a")}]),
    "is listed twice": with_result("vector", [{"metric": {}, "value": [1, "1"]}] * 2),
    "more than 100000 series": with_result("vector", [{}] * 100001),
    "longer than 16777216 bytes": (200, " " * (17 << 20)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_reply_is_never_good_news(serve, site, cause):
    answering(site, FAULTS[cause])
    expect_missing(serve(watching(site.url, keys='combine = "max"; idle = 0;')), cause)


def test_advice_is_no_warning(serve, site):
    answering(site, vector("1", infos=["might not be a counter"], warnings=[], isPartial=False))
    assert serve(watching(site.url)).await_monitor(signal=1)["sources"]["signal"]["error"] is None


@pytest.mark.parametrize(
    "partial", [lambda v: vector(v, "NaN"), lambda v: vector(v, warnings=["w"])]
)
def test_a_partial_result_shows_overload_but_lifts_no_stop(serve, site, partial):
    answering(site, partial("90"))
    daemon = serve(watching(site.url, keys='combine = "max";', levels=LEVELS))
    daemon.await_monitor(signal=90, action="stop")
    answering(site, partial("10"))
    assert daemon.await_monitor(signal=None)["limit"] == 0
    answering(site, vector("1", "1"))
    eventually(lambda: daemon.monitor()["limit"])


def test_a_series_that_vanishes_past_stop_at_keeps_the_stop(serve, site):
    answering(site, vector("1", "90"))
    daemon = serve(watching(site.url, keys='combine = "max"; idle = 0;', levels=LEVELS))
    daemon.await_monitor(signal=90, action="stop")
    answering(site, vector("NaN", None))
    await_failure(daemon, 'the result{db="1"} has vanished at 90')
    assert daemon.await_monitor(signal=None)["limit"] == 0


def test_idle_leaves_out_the_series_that_are_nan(serve, site):
    answering(site, vector("NaN", "2", "NaN"))
    daemon = serve(watching(site.url, keys='combine = "sum"; idle = 1;'))
    noted = daemon.await_monitor(signal=2)["sources"]["signal"]
    assert (noted["note"], noted["failures"]) == (
        "NaN counts as idle, because the key idle is set",
        0,
    )
    answering(site, vector("NaN", "NaN"))
    daemon.await_monitor(signal=1)
    answering(site, vector("3"))
    assert "note" not in daemon.await_monitor(signal=3)["sources"]["signal"]


def test_only_a_whole_demand_of_zero_makes_nan_idle(serve, site):
    with website() as arrivals:
        answering(site, vector("NaN"))
        answering(arrivals, vector("0"))
        more = asking(arrivals.url, role="demand") + asking(site.url, role="remaining")
        daemon = serve(watching(site.url, more=more))
        daemon.await_ticks()
        sources = daemon.await_monitor(signal=0, limit=2000)["sources"]
        assert (sources["signal"]["failures"], set(signals(daemon))) == (0, {0})
        assert "the result is NaN" in sources["remaining"]["error"]
        assert "monitor m: signal" not in daemon.log()

        for reply, cause in [
            (vector("0.0004"), "while demand is 0.0004"),
            (vector(), "demand is missing"),
            (vector("NaN"), "demand is missing"),
            (vector("0", warnings=["w"]), "demand is missing"),
        ]:
            answering(arrivals, reply)
            await_failure(daemon, cause)
            daemon.await_monitor(signal=None)
            answering(arrivals, vector("0"))
            daemon.await_monitor(signal=0)

        for reply, cause in [(vector(), "is empty"), (vector("NaN", warnings=["w"]), "warns")]:
            answering(site, reply)
            await_failure(daemon, cause)
            daemon.await_monitor(signal=None)


@pytest.mark.parametrize("levels", [f"{LEVELS} backlog = true;", "stop_at = 60;"])
def test_no_demand_says_nothing_of_a_backlog_or_a_guard(serve, site, levels):
    with website() as arrivals, website() as replica:
        answering(site, vector("NaN"))
        answering(arrivals, vector("0"))
        answering(replica, vector("90"))
        more = asking(arrivals.url, role="demand")
        more += f"signals = {{ {asking(replica.url, role='lag')} }};"
        keys = f"busy = 5; signals = {{ lag = {{ {levels} }}; }};"
        daemon = serve(watching(site.url, more=more, levels=keys))
        daemon.await_monitor(signal=90, action="stop")
        answering(replica, vector("NaN"))
        daemon.await_monitor(signal=None)
        daemon.await_ticks()
        monitor = daemon.monitor()
        assert (monitor["limit"], monitor["signals"]["signal"]["signal"]) == (0, 0)
        assert "whatever the demand" in monitor["sources"]["signals.lag"]["error"]


def test_no_demand_does_not_lift_the_floor_that_an_override_forced(serve, site):
    with website() as arrivals, website() as errors:
        answering(site, vector("1"))
        answering(arrivals, vector("0"))
        answering(errors, vector("9"))
        more = asking(arrivals.url, role="demand") + asking(errors.url, role="override")
        daemon = serve(watching(site.url, more=more, levels="busy = 5; force_min_at = 8;"))
        floor = daemon.await_monitor(action="force_min")["limit"]
        answering(errors, vector("NaN"))
        daemon.await_monitor(action="hold")
        daemon.await_ticks()
        monitor = daemon.monitor()
        assert monitor["limit"] == floor
        assert "whatever the demand" in monitor["sources"]["override"]["error"]


def test_a_demand_from_an_earlier_tick_does_not_make_nan_idle(serve, site):
    with website() as arrivals:
        answering(site, vector("1"))
        answering(arrivals, vector("0"))
        demand = asking(arrivals.url, keys='interval = "1h";', role="demand")
        daemon = serve(watching(site.url, more=demand))
        daemon.await_monitor(signal=1)
        answering(arrivals, vector("7"))
        answering(site, vector("NaN"))
        await_failure(daemon, "while demand is 7")
        assert 0 not in signals(daemon)
        answering(arrivals, vector("0"))
        daemon.await_monitor(signal=0)


def test_a_result_has_no_age(serve, site):
    answering(site, vector("3"))  # dated 1970
    daemon = serve(watching(site.url, keys='interval = "30ms";'))
    daemon.await_monitor(signal=3)
    shown = tidegate("check", "-c", daemon.config).stdout
    assert ("fresh = false" in shown, "timestamps = false" in shown) == (True, True)


def test_the_token_is_sent_and_never_shown(serve, site, tmp_path):
    secret = "a-long-secret-token"
    replace(tmp_path / "bearer", secret)
    answering(site, (422, json.dumps({"error": f"{secret} may not ask that"})))
    daemon = serve(watching(site.url, keys='token_file = "bearer";'))
    expect_missing(daemon, "*** may not ask that")
    assert set(site.authorizations) == {f"Bearer {secret}"}
    assert secret not in daemon.log()


@pytest.mark.parametrize(
    ("query", "keys", "cause"),
    [
        (" ", "", "query: is empty"),
        ("lag", 'metric = "lag";', "metric: cannot go with query"),
        ("lag", 'labels = { db = "a"; };', "labels: cannot go with query"),
        ("lag", 'per = "count";', "per: cannot go with query"),
        ("lag", "rate = true;", "use rate() in PromQL"),
        ("lag", "fresh = true;", "does not say how old its samples are"),
        ("lag", "timestamps = true;", "does not say how old its samples are"),
    ],
)
def test_keys_that_make_no_sense_with_a_query_are_refused(site, tmp_path, query, keys, cause):
    replace(tmp_path / "file.conf", watching(site.url, query, keys))
    result = tidegate("check", "-c", tmp_path / "file.conf")
    assert result.returncode != 0
    assert cause in result.stderr
