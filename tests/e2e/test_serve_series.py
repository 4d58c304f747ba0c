"""Series that vanish, are unusable or count wrongly are never good news, nor a false alarm."""

import itertools
import time

import pytest
from daemon import eventually, paced, replace, source
from sources import await_failure, scraped, signals

LEVELS = "busy = 5; stop_at = 60;"
WORST = 'combine = "max";'
EVERY_SERIES = 'combine = "sum"; rate = true;'


def show(site, **lags):
    page = "".join(f'lag{{pod="{pod}"}} {lag}\n' for pod, lag in lags.items())
    site.answer = lambda: (200, page)


def expect_stop_to_last(daemon):
    daemon.await_ticks(5)
    assert daemon.monitor()["limit"] == 0
    assert daemon.http("HEAD", "/check/app/mysql/m").status == 429


@pytest.mark.parametrize("end", ["return", "resume", "reload"])
@pytest.mark.parametrize("combine", ["max", "sum"])
def test_a_series_that_vanishes_at_stop_at_keeps_the_stop(serve, site, combine, end):
    show(site, east=0, west=60)
    daemon = serve(paced(scraped(site, f'combine = "{combine}";'), LEVELS))
    daemon.await_monitor(signal=60, limit=0)
    site.answer = lambda: (503, "")
    await_failure(daemon, "HTTP 503")
    show(site, east=30, south=0)
    await_failure(daemon, 'lag{pod="west"} has vanished at 60')
    expect_stop_to_last(daemon)

    if end == "return":
        show(site, east=30, west=0)
    else:
        assert daemon.command(end, *(["m"] if end == "resume" else [])).returncode == 0
    daemon.await_monitor(signal=30, limit=100)


def test_a_resume_does_not_excuse_a_series_that_vanishes_later(serve, site):
    show(site, west=900)
    daemon = serve(paced(scraped(site), LEVELS))
    daemon.await_monitor(signal=900)
    daemon.call("resume", name="m")
    daemon.await_ticks()
    show(site, west="NaN")
    await_failure(daemon, "NaN")
    show(site, east=0)
    await_failure(daemon, "has vanished at 900")
    expect_stop_to_last(daemon)


def test_a_further_signals_level_is_scaled_and_its_own(serve, site):
    show(site, east=0, west=0.1)
    job = "signals = { " + scraped(site, WORST + "scale = 1000;", "lag") + " };"
    daemon = serve(paced(job, f"signals = {{ lag = {{ {LEVELS} }}; }};"))
    daemon.await_monitor(signal=100)
    show(site, east=0)
    daemon.await_monitor(signal=None)
    expect_stop_to_last(daemon)


def test_losing_a_series_under_stop_at_blocks_nothing(serve, site):
    show(site, east=0, west=59)
    daemon = serve(paced(scraped(site, WORST), LEVELS))
    daemon.await_monitor(signal=59)
    show(site, east=0, south=0)
    daemon.await_monitor(limit=2000)
    assert None not in signals(daemon)


def test_a_series_is_the_same_with_its_labels_in_another_order(serve, site):
    site.answer = lambda: (200, 'lag{a="1",b="2",c=""} 900')
    daemon = serve(paced(scraped(site), LEVELS))
    daemon.await_monitor(signal=900)
    site.answer = lambda: (200, 'lag{ b="2", a="1" } 0')
    daemon.await_monitor(limit=2000)


@pytest.mark.parametrize(
    "unusable", ["NaN", "+Inf", "-1000", "0 1395066363000", '0\nlag{pod="} 0', '0\nlag{pod="a"} 0']
)
@pytest.mark.parametrize("combine", ["max", "sum"])
def test_beside_an_unusable_series_the_rest_only_hold_the_job_back(serve, site, combine, unusable):
    show(site, a=0, b=0)
    daemon = serve(paced(scraped(site, f'combine = "{combine}";'), LEVELS))
    daemon.await_monitor(limit=2000)
    show(site, a=unusable, b=4)
    daemon.await_monitor(signal=None, limit=2000)
    show(site, a=unusable, b=30)
    daemon.await_monitor(signal=30, limit=100)
    assert daemon.http("HEAD", "/check-read/app/mysql/m/50").status == 500
    show(site, a=unusable, b=900)
    assert "lag" in daemon.await_monitor(signal=900, limit=0)["sources"]["signal"]["error"]
    show(site, a=unusable, b=30)
    daemon.await_monitor(signal=None, limit=0)


def test_a_nan_does_not_hide_an_override(serve, site, tmp_path):
    show(site, a="NaN", b=9)
    replace(tmp_path / "signal", 0)
    job = source('file = "signal";') + scraped(site, WORST, "override")
    serve(paced(job, "force_min_at = 9;")).await_monitor(action="force_min")


def test_a_counter_that_vanishes_at_stop_at_keeps_the_stop(serve, site):
    site.answer = lambda: (200, f'lag{{pod="a"}} 5\nlag{{pod="b"}} {1e4 * time.monotonic()}')
    daemon = serve(paced(scraped(site, EVERY_SERIES), LEVELS))
    eventually(lambda: daemon.monitor()["signal"])
    show(site, a=5)
    await_failure(daemon, 'lag{pod="b"} has vanished')
    expect_stop_to_last(daemon)


def test_a_mean_that_vanishes_at_stop_at_keeps_the_stop(serve, site):
    def answer():
        read = next(reads)
        line = 'lag{{pod="{0}"}} {1}\ncount{{pod="{0}"}} {2}\n'
        return 200, "".join(line.format(pod, mean * read, read) for pod, mean in means.items())

    reads, means, site.answer = itertools.count(1), {"a": 2, "b": 900}, answer
    daemon = serve(paced(scraped(site, 'per = "count"; combine = "sum";'), LEVELS))
    daemon.await_monitor(signal=451)
    means = {"a": 2}
    await_failure(daemon, 'lag{pod="b"} has vanished at 900')
    expect_stop_to_last(daemon)


@pytest.mark.parametrize("fault", ['lag{pod="b"} 0', 'lag{pod="b"} 7', 'lag{pod="c"} 1e12', ""])
def test_a_counter_that_misreads_once_has_not_leapt(serve, site, fault):
    def answer():
        read = next(reads)
        other = fault if read == 6 else f'lag{{pod="b"}} {1e9 + read}'
        return 200, f'lag{{pod="a"}} {1e9 + read}\n{other}\n'

    reads, site.answer = itertools.count(), answer
    daemon = serve(paced(scraped(site, EVERY_SERIES), "busy = 1e5; stop_at = 1e6;"))
    eventually(lambda: any(signals(daemon)[12:]))
    assert max(filter(None, signals(daemon))) < 1e5


def test_a_counter_that_is_refreshed_slowly_has_its_true_rate(serve, site):
    def answer():
        """Refreshed at every tenth read, and grows by 100 a second."""
        if next(reads) % 10 == 0:
            site.total = 100 * time.monotonic()
        return 200, f"lag {site.total}"

    reads, site.answer = itertools.count(), answer
    daemon = serve(paced(scraped(site, "rate = true;"), "busy = 1e6;"))
    eventually(lambda: signals(daemon)[-11:] == [pytest.approx(100, rel=0.3)] * 11)
    assert max(filter(None, signals(daemon))) < 300


@pytest.mark.parametrize("keys", ["rate = true;", 'per = "count"; idle = 0;'])
def test_a_counter_that_has_yet_to_move_is_idle_only_if_it_is_fresh(serve, site, keys):
    site.answer = lambda: (200, "lag 500\ncount 9\n")
    daemon = serve(paced(scraped(site, keys)))
    daemon.await_ticks(20)
    assert set(signals(daemon)) == {None}
    await_failure(daemon, "lag stands still")
    daemon.reload(paced(scraped(site, keys + "fresh = true;")))
    daemon.await_monitor(signal=0)


def test_a_rate_that_lacks_a_new_series_vouches_for_no_read(serve, site):
    def answer():
        read = next(reads)
        return 200, f'lag{{pod="a"}} {1e3 * (read + 1)}\nlag{{pod="{read}"}} 1\n'

    reads, site.answer = itertools.count(), answer
    daemon = serve(paced(scraped(site, EVERY_SERIES), "busy = 1;"))
    eventually(lambda: daemon.monitor()["signal"])
    assert daemon.http("HEAD", "/check-read/app/mysql/m/1e9").status == 500


def test_a_mean_whose_counters_moved_only_once_is_not_repeated_for_long(serve, site):
    def answer():
        count = 1 + (next(reads) > 1)
        return 200, f"lag {3 * count}\ncount {count}\n"

    reads, site.answer = itertools.count(), answer
    daemon = serve(paced(scraped(site, 'per = "count"; idle = 0;')))
    await_failure(daemon, "lag stands still")
    daemon.await_ticks(1)
    assert (set(signals(daemon)), signals(daemon)[-1]) == ({None, 3}, None)


def test_a_mean_is_not_idle_between_refreshes(serve, site):
    def answer():
        count = 1 + next(reads) // 6
        return 200, f"lag {40 * count}\ncount {count}\n"

    reads, site.answer = itertools.count(), answer
    daemon = serve(paced(scraped(site, 'per = "count"; idle = 0;')))
    eventually(lambda: signals(daemon)[-20:] == [40] * 20)


def test_a_reload_that_only_writes_idle_takes_effect(serve, site):
    site.answer = lambda: (200, "lag 1\ncount 1\n")
    mean = 'per = "count"; fresh = true;'
    daemon = serve(paced(scraped(site, mean)))
    await_failure(daemon, "count did not grow")
    daemon.reload(paced(scraped(site, mean + "idle = 0;")))
    daemon.await_monitor(signal=0)
