"""`tidegate replay` on what other programs export."""

import json
import random

import pytest
from driver import tidegate

KEYS = (
    "limit = 1000; min_limit = 100; max_limit = 5000; healthy = 10; ramp_up = 300; ramp_down = 700;"
)
ONE_SIGNAL = "busy = 50;"
TWO_SIGNALS = "busy = 50; signals = { lag = { busy = 2; }; };"
START = 1_800_000_000
SIGNALS = ["2.5", "9.75", "30", "", "50", "1200.5"]
LIMITS = [1300, 1600, 1600, 1600, 900, 200]


def clock(n):
    return f"2027-01-15 08:00:0{n}"


def table(header, *rows):
    """Each of `rows` is filled in once a tick."""
    lines = [
        row.format(time=clock(n), unix=START + n, n=n, value=value)
        for n, value in enumerate(SIGNALS)
        for row in rows
    ]
    return "\n".join([header, *lines]) + "\n"


def series(values=SIGNALS, **labels):
    return {
        "metric": labels,
        "values": [[START + n, each] for n, each in enumerate(values) if each],
    }


def prometheus(*result, kind="matrix"):
    return json.dumps({"status": "success", "data": {"resultType": kind, "result": result}})


def sadf(*activities):
    """As `sadf -d -C` prints a day that starts with a boot, and has another halfway."""
    text = ""
    for ticks in (range(3), range(3, 6)):
        text += f"db;-1;{clock(ticks[0])} UTC;LINUX-RESTART\t(2 CPU)\n"
        for header, *rows in activities:
            text += f"# hostname;interval;timestamp;{header}\n"
            for n in ticks:
                text += "".join(f"db;1;{clock(n)} UTC;{row.format(SIGNALS[n])}\n" for row in rows)
            text += f'db;-1;{clock(ticks[-1])} UTC;COM a "note; more\n'
    return text


def history(*monitors, separator=","):
    """The view tidegate.history, in which each monitor's rows come together."""
    rows = ["monitor,at,event,limit,action,signal,standby_lag,used,demand,remaining,reason"]
    for name in monitors:
        for n, value in enumerate(SIGNALS):
            signal = value if name == "job" or len(monitors) == 1 else 7
            rows.append(f"{name},{clock(n)}+00,tick,100,{['up', 'down'][n % 2]},{signal},,,,,")
            if n in (0, 3):
                rows.append(f"{name},{clock(n)}+00,set_limit,0,,,,,,,why not")
    return "\n".join(rows).replace(",", separator) + "\n"


DISKS = ("DEV;tps;await", "sda;1.00;{}", "sdb;2.00;0.40")
GRAFANA = table('"Time","p99 latency"', "{time},{value}")
JOINED = table('"Time","up{job=""a"",x=""b""}","other"', "{unix}000,{value},1")
TURNS = "time,disk,signal\n" + "".join(f"{n},sd{'ab'[n % 2]},1\n" for n in range(6))
READ = {
    "grafana": [GRAFANA.replace("\n", "\r\n").encode("utf-8-sig")],
    "grafana for excel": [GRAFANA.replace(",", "\t").encode("utf-16")],
    "grafana for excel, older": ["sep=,\n" + GRAFANA],
    "grafana, joined": [JOINED.replace(",,", ",undefined,"), "--column", 'up{job="a",x="b"}'],
    "grafana, in rows": [
        table("Series;Time;Value", "other;{unix};1", "total;{unix};{value}"),
        "--where=Series=total",
    ],
    "bare quotes in a name": [table('Time,up{job="a"}', "{time},{value}")],
    "prometheus": [prometheus(series())],
    "prometheus, NaN": [prometheus(series([each or "NaN" for each in SIGNALS]))],
    "prometheus, by label": [
        prometheus(series("111111", device="sdb"), series(device="sda")),
        "--where=device=sda",
    ],
    "prometheus, by absent label": [prometheus(series("11", a="b"), series()), "--where=a="],
    "prometheus, a long line": [
        prometheus(series(__name__="a"), series("1" * 80_000, __name__="b")),
        "--column=a",
    ],
    "prometheus, with demand": [prometheus(series("111111", __name__="demand"), series())],
    "promtool": [json.dumps([series()], indent=1)],
    "sadf": [sadf(DISKS[:2]), "--column=await"],
    "sadf, from a spreadsheet": [sadf(DISKS[:2]).replace(";", ","), "--column=await"],
    "sadf, one of two disks": [sadf(DISKS), "--column=await", "--where=DEV=sda"],
    "sadf, one of three activities": [
        sadf(("CPU;%user", "-1;5.00"), DISKS, ("runq-sz;blocked;ldavg-1", "1;0;0.50")),
        *("--column=await", "--where=dev=sda", "--where=hostname=db"),
    ],
    "postgres": [history("backfill")],
    "postgres, several monitors": [history("a", "job", "z")],
    "postgres, unaligned": [history("job", separator="|") + "(8 rows)\n"],
    "postgres, aligned": [
        history("job", separator=" | ").replace("\n", "\n---+---\n", 1).replace("why", '"why')
        + "(8 rows)\n\n"
    ],
    "units and totals": [table("time,signal\nUTC,ms", "{time},{value}") + "Total,1292.75\n"],
    "chosen time": [table("when,signal", "{time},{value}"), "--column=time=when"],
    "chosen over named": [table("time,signal,used", "{time},7,{value}"), "--column=used"],
    "a replaced pod": [table("time,pod,signal", "{time},db-{n},{value}"), "--where=pod=*"],
    "another program's events": [
        table("time,signal,event", "{time},{value},resume").replace(",,resume", ",,deploy")
    ],
}
REFUSED = {
    "two disks": [sadf(DISKS), "--column=await", "as with --where 'DEV=sda'"],
    "two processors": [sadf(("CPU;%user", "0;{}", "1;0")), "--column=%user", "--where 'CPU=0'"],
    "two hosts across a reboot": [
        sadf(DISKS[:2]).replace("db;", "web;", 5),
        "--column=await",
        'hostname is both "web" and "db"',
    ],
    "one after the other": ["time,host,signal\n1,a,1\n2,a,1\n3,b,1\n", "--where 'host=a'"],
    "taking turns": [TURNS, "take turns, and disk is both"],
    "newest first": ["time,x,signal\n3,a,1\n2,a,1\n2,b,1\n", ":4: two rows have one time"],
    "two monitors": [history("a", "b"), "none is job; choose one, as with --where 'monitor=a'"],
    "two columns": [JOINED, 'choose from "up{job="a",x="b"}", "other"'],
    "no such column": [sadf(DISKS), "--column=wait", 'named wait; --column can choose from "host'],
    "no such label": [GRAFANA, "--where=DEV=sda", "column named DEV"],
    "no such value": [sadf(DISKS), "--column=await", "--where=DEV=sdc", "that --where keeps"],
    "formatted": [GRAFANA.replace("2.5", "2.5 ms"), 'turn off "Formatted data"'],
    "two series": [prometheus(series(a="1", b="2"), series(a="1", b="3")), "--where 'b=2'"],
    "no series": [prometheus(), "matched no series"],
    "no such series": [prometheus(series(a="1")), "--where=a=2", "no series matches"],
    "no such metric": [prometheus(series()), "--column=up", "no series has the name or label up"],
    "an instant": [prometheus({"value": [1, "1"]}, kind="vector"), "ask /api/v1/query_range"],
    "a failure": [
        '{"status":"error","errorType":"timeout","error":"too slow"}',
        "failed: too slow",
    ],
    "a histogram": [prometheus({"metric": {}, "histograms": []}), "histogram_quantile"],
    "no sample": [prometheus({"values": [[1, "1"], [2]]}), "each sample must be"],
    "disorder": [prometheus({"values": [[2, "1"], [1, "1"]]}), "later than the last"],
    "a filtered history": ['{"entries":[]}', "--where=a=b", "a history has one series"],
}


@pytest.fixture
def run(tmp_path):
    def run(text, *options, signals=ONE_SIGNAL, command=("replay",)):
        settings = f'plugin = "classic"; monitors = {{ job = {{ {KEYS} {signals} }}; }};'
        (tmp_path / "a.conf").write_text(settings)
        (tmp_path / "export").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tidegate(*command, "export", "-c", "a.conf", "--json", *options, cwd=tmp_path)

    return run


def summary(done):
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.mark.parametrize("form", READ)
def test_an_export_gives_the_limits_worked_out_by_hand(run, form):
    answer = summary(run(*READ[form]))
    assert (answer["start"], answer["end"]) == (START * 1000, (START + 5) * 1000)
    (policy,) = answer["policies"]
    assert policy["actions"] == {"up": 2, "hold": 1, "unavailable": 1, "down": 2}
    assert (policy["mean_limit"], policy["last_limit"]) == (sum(LIMITS) / 6, LIMITS[-1])


@pytest.mark.parametrize("fault", REFUSED)
def test_an_unclear_export_is_refused_with_what_to_do(run, fault):
    *arguments, advice = REFUSED[fault]
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert "export" in done.stderr
    assert advice in done.stderr


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("time,a,b\n1,1,0\n2,1,\n3,1,2\n", ["--column=signal=a", "--column=lag=b"]),
        (prometheus(series("111", __name__="signal"), series(["0", "", "2"], __name__="lag")), []),
        (
            prometheus(series(["0", "", "2"], of="b"), series("111", of="a")),
            ["--column=signal=of=a", "--column=lag=of=b"],
        ),
    ],
)
def test_each_signal_takes_its_own_column_or_series(run, text, options):
    (policy,) = summary(run(text, *options, signals=TWO_SIGNALS))["policies"]
    assert policy["actions"] == {"up": 1, "unavailable": 1, "down": 1}


@pytest.mark.parametrize("text", [GRAFANA, prometheus(series())])
def test_a_lone_series_stands_for_none_of_several_signals(run, text):
    done = run(text, signals=TWO_SIGNALS)
    assert (done.returncode, "--column" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--column=a"], "give --column SIGNAL=a"),
        (["--column=lag=a", "--column=lag=b"], "both a and b"),
        (["--column=lag="], "needs a column's name"),
        (["--where=a"], "takes NAME=VALUE"),
        (["--where=a=b"] * 33, "too often"),
    ],
)
def test_a_wrong_choice_is_named(run, options, cause):
    done = run(GRAFANA, *options, signals=TWO_SIGNALS)
    assert (done.returncode, cause in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (GRAFANA, 'The signal is read from "p99 latency".'),
        ("time,x,signal\n1,a,1\n2,a,1\n3,b,1\n", 'The column x has both "a" and "b".'),
        ("time,signal\n1,1\n2,1\n62,1\n63,1\n", "no ticks, is 1m from"),
        (history("job", "z"), "Rows of other monitors or tables, left out: 8."),
        (READ["units and totals"][0], "Rows skipped as units or totals: 2."),
    ],
)
def test_the_summary_says_what_was_assumed(run, text, note):
    assert any(note in each for each in summary(run(text))["notes"])


@pytest.mark.parametrize(
    ("times", "ticks"), [((0, 15.002, 29.999, 60.001), 4), ((0, 30, 75), 6), ((0, 0.5, 2), 5)]
)
def test_a_range_has_a_tick_for_each_step_and_raw_samples_gain_none(run, times, ticks):
    values = [[START + each, "1"] for each in times]
    assert summary(run(prometheus({"metric": {}, "values": values})))["ticks"] == ticks


def test_a_trace_takes_a_lone_or_chosen_column(run):
    def simulated(*arguments):
        return summary(run(*arguments, command=("simulate", "--trace")))["policies"]

    expected = simulated(table("time,load", "{time},{value}"))
    for form in ("grafana", "prometheus", "sadf, one of two disks"):
        assert simulated(*READ[form]) == expected


@pytest.mark.parametrize("seed", range(10))
def test_of_mixed_devices_only_one_is_ever_read(run, seed):
    chance = random.Random(seed)
    devices = ["sda", "sdb", "sdc"][: chance.randint(2, 3)]
    offset = chance.choice([0, 1, 1000])
    rows = sorted(
        (START + 10 * tick + offset * index, device, chance.randrange(100))
        for index, device in enumerate(devices)
        for tick in range(chance.randint(3, 20))
    )[:: chance.choice([1, -1])]
    chosen = chance.choice(devices)
    mixed = "time,device,wait\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows)
    alone = "time,signal\n" + "".join(f"{a},{c}\n" for a, b, c in rows if b == chosen)
    assert "--where 'device=" in run(mixed).stderr
    filtered = summary(run(mixed, f"--where=device={chosen}"))
    assert filtered["policies"] == summary(run(alone))["policies"]
