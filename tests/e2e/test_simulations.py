"""`tidegate replay` and `tidegate simulate`."""

import json
import shutil
from html.parser import HTMLParser

import pytest
from driver import BUILD, ROOT, tidegate

KEYS = "limit = 1000; min_limit = 100; max_limit = 5000; busy = 50;"
STEPS = "healthy = 10; ramp_up = 300; ramp_down = 700;"
START = 1_800_000_000
SIGNALS = ["2.5", "9.75", "30", "", "50", "1200.5"]
LIMITS = [1300, 1600, 1600, 1600, 900, 200]


def recording(time=lambda second: START + second, header="time,signal"):
    return header + "\n" + "".join(f"{time(n)},{each}\n" for n, each in enumerate(SIGNALS))


CSV = recording()
AS_SAVED = {
    "seconds": CSV,
    "milliseconds": recording(lambda n: (START + n) * 1000),
    "nanoseconds": recording(lambda n: (START + n) * 10**9),
    "iso": recording(lambda n: f"2027-01-15T08:00:0{n}Z"),
    "offset": recording(lambda n: f"2027-01-15 10:00:0{n} +02:00"),
    "no zone": recording(lambda n: f"2027/01/15 08:00:0{n}"),
    "month name": recording(lambda n: f"15 Jan 2027 08:00:0{n}"),
    "dotted": recording(lambda n: f"15.01.2027 08:00:0{n}"),
    "headings": "Latency, all hosts\n\n" + recording(header='"Timestamp", SIGNAL '),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "decimal comma": CSV.replace(",", ";").replace(".", ","),
    "newest first": "time,signal\n" + "\n".join(reversed(CSV.splitlines()[1:])),
    "null": CSV.replace(",\n", ",NaN\n"),
}
REFUSED = {
    "day first": (
        "time,signal\n01/02/2027 10:00,1\n",
        ':2: the time "01/02/2027 10:00" is neither',
    ),
    "days": ("time,signal\n46400.5,1\n", "count of days"),
    "thousands": ("time;signal\n1;1,234\n", "give --decimal point or --decimal comma"),
    "thousands point": ("time;signal\n1;1.234\n", "may have a thousands separator"),
    "both marks": ("time;signal\n1;1,5\n2;1.234\n", ':3: the signal "1.234" may have a thousands'),
    "unit": ("time,signal\n1,12 ms\n", "is not a plain number"),
    "disorder": ("time,signal\n1,1\n3,1\n2,1\n", ':4: the time "2" is out of order'),
    "no time": ("signal\n1\n", "no column is named time"),
    "no signal": ("time,a,b\n1,1,1\n2,1,1\n", 'signal; --column can choose from "a", "b"'),
    "one time": ("time,signal\n1,1\n", "two or more different times"),
    "one time twice": ("time,signal\n1,1\n1,2\n", ':3: two rows have the time "1"'),
    "empty": ("", "two or more different times"),
    "other json": ('{"limit":1}', "has no entries"),
    "unknown event": ('{"entries":[{"now":1,"event":"Tick"}]}', 'the unknown event "Tick"'),
    "cut json": ('{"entries":[', "not one history answer"),
}


def settings(keys, top='plugin = "classic";'):
    return f"{top} monitors = {{ job = {{ {keys} }}; }};"


@pytest.fixture
def config(tmp_path):
    def write(keys=f"enabled = true; {KEYS} {STEPS}", name="a.conf", **more):
        (tmp_path / name).write_text(settings(keys, **more))
        return tmp_path / name

    return write


def summary(*arguments, **options):
    done = tidegate(*arguments, "--json", **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def replayed(path, text, *options):
    return summary("replay", "-c", path, "-", *options, input=text)


def simulated(path, *options):
    return summary("simulate", "-c", path, *options)["policies"]


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_recording_as_saved_gives_the_limits_worked_out_by_hand(config, form):
    answer = replayed(config(), AS_SAVED[form])
    assert (answer["start"], answer["end"]) == (START * 1000, (START + 5) * 1000)
    (policy,) = answer["policies"]
    assert policy["actions"] == {"up": 2, "hold": 1, "unavailable": 1, "down": 2}
    assert (policy["mean_limit"], policy["last_limit"]) == (sum(LIMITS) / 6, LIMITS[-1])
    assert (policy["busy"], policy["limit_when_busy"]) == (2 / 6, 550)


@pytest.mark.parametrize("fault", REFUSED)
def test_an_unclear_recording_is_refused_with_its_cause(config, fault):
    text, cause = REFUSED[fault]
    done = tidegate("replay", "-c", config(), "-", input=text)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


@pytest.mark.parametrize(("mark", "action"), [("comma", "up"), ("point", "down")])
def test_options_settle_what_is_unclear(config, mark, action):
    text = "time;signal\n0;1,234\n500;1,234\n"
    answer = replayed(config(), text, "--decimal", mark, "--time-unit", "ms")
    assert (answer["end"], answer["policies"][0]["actions"]) == (500, {action: 2})


def test_named_signals_and_the_override_reach_the_monitor(config):
    path = config(
        f"{KEYS} {STEPS} force_min_at = 1; signals = {{ lag = {{ busy = 2; stop_at = 9; }}; }};"
    )
    text = "time,signal,lag,override\n1,0,0,0\n2,0,2,0\n3,0,0,1\n4,0,9,0\n"
    (policy,) = replayed(path, text)["policies"]
    assert policy["actions"] == {"up": 1, "down": 1, "force_min": 1, "stop": 1}


def test_a_saved_history_replays_to_the_hosts_own_limits(config):
    keys = (
        f'enabled = true; {KEYS} {STEPS} smoothing = "2s"; signals = {{ lag = {{ busy = 2; }}; }};'
    )
    requests = [
        {
            "op": "tick",
            "name": "job",
            "now": 700 * n,
            "signal": n % 7,
            "signals": {"lag": n // 30 * 3},
        }
        for n in range(40)
    ] + [{"op": "set_limit", "name": "job", "limit": 0}, {"op": "history", "name": "job"}]
    lines = "".join(json.dumps(each) + "\n" for each in requests)
    *ticks, _, history = tidegate("pipe", "-c", config(keys), input=lines).stdout.splitlines()
    limits = [json.loads(each)["limit"] for each in ticks]
    for text in (history, json.dumps(json.loads(history), indent=2)):
        (policy,) = replayed(config(keys), text)["policies"]
        assert (policy["mean_limit"], policy["last_limit"]) == (sum(limits) / 40, limits[-1])


def test_quota_use_is_taken_recorded_and_replayed(config):
    file = config('enabled = true; plugin = "adaptive"; limit = 1000; max_limit = 30000;')
    uses = [0.97 + n / 1000 for n in range(20)]
    requests = [
        {"op": "tick", "name": "job", "now": 1000 * n, "signal": 1, "quota_use": use}
        for n, use in enumerate(uses)
    ] + [{"op": "history", "name": "job"}]
    lines = "".join(json.dumps(each) + "\n" for each in requests)
    *ticks, history = tidegate("pipe", "-c", file, input=lines).stdout.splitlines()
    limit = json.loads(ticks[-1])["limit"]
    assert limit < 1000
    assert [each["quota_use"] for each in json.loads(history)["entries"]] == uses
    table = "time,signal,quota_use\n" + "".join(f"{n},1,{use}\n" for n, use in enumerate(uses))
    for text in (history, table):
        assert replayed(file, text)["policies"][0]["last_limit"] == limit
    assert replayed(file, history.replace("quota_use", "other"))["policies"][0]["last_limit"] > 1000


@pytest.mark.parametrize("state", ["", "enabled = true; observe = true;"])
@pytest.mark.parametrize("plugin", ["classic", "adaptive"])
def test_a_monitor_that_does_not_enforce_is_tried_as_if_it_did(config, tmp_path, state, plugin):
    keys = f'plugin = "{plugin}"; max_limit = 30000;'
    idle = config(state + keys, top='state_dir = "state";')
    assert simulated(idle) == simulated(config("enabled = true;" + keys, "b.conf"))
    assert not (tmp_path / "state").exists()


def test_a_simulation_runs_beside_the_owner_of_the_store(config, pipe):
    top = 'plugin = "classic"; state_dir = "state";'
    owner = pipe(settings(f"enabled = true; {KEYS}", top))
    assert owner.call("set_limit", name="job", limit=0)["durable"]
    assert replayed(config(top=top), CSV)["policies"][0]["last_limit"] == LIMITS[-1]


def test_a_policy_compares_alike_by_name_by_path_and_by_file(config, tmp_path):
    shutil.copy(BUILD / "lib/tidegate/adaptive.so", tmp_path / 'n"ew.so')
    other = config(KEYS, "b.conf", top='plugin = "adaptive";')
    expected = simulated(config()) + simulated(other)
    assert expected[0]["share"] != expected[1]["share"]
    for second in ("adaptive", 'n"ew.so', other):
        answer = summary("simulate", "-c", config(), "--compare", second, cwd=tmp_path)
        assert answer["policies"] == expected


def test_a_comparison_says_that_it_leaves_out_the_other_policys_subgroup(config):
    done = tidegate("simulate", "-c", config("aimd = { add = 5; };"), "--compare", "adaptive")
    assert done.returncode == 0
    assert "compare a second file" in done.stderr


def test_a_seed_fixes_the_run_and_each_option_changes_it(config):
    path = config()
    options = ["--seed=2", "--capacity=3000", "--noise=1", "--delay=30", "--scenario=cliff"]
    options += ["--window=30", "--scrape=30"]
    shares = [simulated(path, each)[0]["share"] for each in ["--seed=1", *options]]
    assert len(set(shares)) == len(shares)
    assert simulated(path)[0]["share"] == shares[0]


def test_the_score_of_a_fixed_limit_is_the_one_worked_out_by_hand(config, tmp_path):
    # The loads are 0.2 and 0.8 of 1000, so up to 0.85 there is room for 650 and for 50.
    # A limit of 350 gets all of that at first, and then the 200 that the server has left.
    trace = tmp_path / "load.csv"
    trace.write_text("time,load\n0,10\n60,40\n")
    path = config("limit = 350; min_limit = 1; max_limit = 900; healthy = 0;")
    (policy,) = simulated(path, "--trace", trace, "--capacity=1000")
    assert policy["share"] == pytest.approx((350 + 200) / (650 + 50), abs=0.004)
    assert policy["harm"] == pytest.approx(0.8)


def test_the_best_fixed_limit_is_the_one_worked_out_by_hand(config, tmp_path):
    # The loads are 0.2 and 0.8 of 1000, so over 50 harms the second tick.
    trace = tmp_path / "load.csv"
    trace.write_text("time,load\n0,10\n60,40\n")
    path = config("min_limit = 1; max_limit = 900;")
    _, fixed = simulated(path, "--trace", trace, "--capacity=1000", "--compare=fixed")
    assert (fixed["label"], fixed["harm"], fixed["actions"]) == ("fixed", 0, {"hold": 2})
    assert fixed["mean_limit"] == pytest.approx(50, abs=1)


@pytest.mark.parametrize("scenario", ["shifts", "lag", "scraped-lag"])
def test_no_fixed_limit_beats_the_best_within_the_harm_budget(config, scenario):
    option = f"--scenario={scenario}"
    _, best = simulated(config(), option, "--compare=fixed")
    assert best["harm"] <= 0.03
    for factor in (0.9, 1, 1.05):
        limit = round(best["last_limit"] * factor)
        held = KEYS.replace("1000", str(limit)) + 'healthy = 0; stale_after = "1ms";'
        # Every reading is too old, so the limit holds.
        (other,) = simulated(config(held, "b.conf"), option, "--delay=600", "--ages")
        assert other["actions"]["unavailable"] == 3599
        assert other["harm"] > 0.03 or other["share"] <= best["share"] * 1.002


def test_on_off_switches_between_two_limits_and_beats_a_fixed_one_on_a_lag(config):
    _, fixed = simulated(config(), "--scenario=lag", "--compare=fixed")
    answer = summary("simulate", "-c", config(), "--scenario=lag", "--compare=on-off")
    _, on_off = answer["policies"]
    assert on_off["harm"] <= 0.03
    assert on_off["share"] > fixed["share"]
    assert on_off["actions"]["down"] - on_off["actions"]["up"] in (0, 1)
    assert 0 < on_off["at_floor"] < 1
    assert "on-off runs at" in answer["notes"][0]


def test_a_replay_has_no_rivals(config):
    done = tidegate("replay", "-c", config(), "-", "--compare=fixed", input=CSV)
    assert done.returncode == 2
    assert "only simulate" in done.stderr


def test_a_guard_changes_no_simulation_until_it_stops_the_work(config):
    guarded = config(f"{KEYS} {STEPS} signals = {{ disk = {{ stop_at = 90; }}; }};", "b.conf")
    (with_guard,), (without,) = simulated(guarded), simulated(config())
    # No work is allowed in the first of the 3,600 ticks, before the guard has been read.
    assert 0 < without.pop("share") - with_guard.pop("share") < 1 / 3600
    assert with_guard == without
    (policy,) = replayed(guarded, "time,signal,disk\n1,1,89\n2,1,89\n3,1,90\n")["policies"]
    assert (policy["actions"], policy["busy"]) == ({"up": 2, "stop": 1}, 0)


def test_every_listed_scenario_runs_on_a_shipped_file():
    path = ROOT / "conf/monitor.conf"
    listed = tidegate("simulate", "-c", path, "--scenario", "list").stdout.splitlines()[1:]
    shares = {simulated(path, "--scenario", line.split()[0])[0]["share"] for line in listed}
    assert len(shares) > 10
    assert all(0 < each < 2 for each in shares)


@pytest.mark.parametrize(
    ("option", "code", "cause"),
    [
        ("--scenario=clif", 2, "the nearest is cliff"),
        ("--delay=601", 2, "from 0 to 600"),
        ("--scrape=0", 2, "from 1 to 600"),
        ("--window=601", 2, "from 1 to 600"),
        ("--ticks=2.5", 2, "a whole number"),
        ("--interval=0s", 2, "from 1ms to 1h"),
        ("--monitor=jbo", 4, "the nearest is job"),
        ("--compare=nothing", 1, "cannot try nothing"),
        ("--report=a.conf", 2, "must end with .html"),
        ("--report=absent/a.html", 1, "cannot write absent/a.html: No such file"),
    ],
)
def test_a_wrong_option_is_named(config, tmp_path, option, code, cause):
    done = tidegate("simulate", "-c", config(), option, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_a_report_is_small_self_contained_and_keeps_text_as_text(config, tmp_path):
    name = '<script src="x">&amp;'
    rows = "".join(f"{n},{n * 7 % 90},{n % 11}\n" for n in range(100_000))
    (tmp_path / f"{name}.csv").write_text("time,signal,demand\n" + rows)
    report = tmp_path / "report.html"
    arguments = [tmp_path / f"{name}.csv", "--compare", config(name=name), "--report", report]
    done = tidegate("replay", "-c", config(), *arguments)
    page = Page(report)
    for text in (done.stdout, page.text):
        assert "cannot show how the server would have answered" in text
        assert text.count(name) >= 2
    assert page.tags.count("svg") == 3
    assert "script" not in page.tags
    assert not page.attributes & {"src", "href"}
    assert report.stat().st_size < 100_000
