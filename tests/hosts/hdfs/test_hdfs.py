"""The shim in a stock NameNode under -Xcheck:jni, with values as JMX gives them."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from hadoop import ROOT, STOCK_LIMIT, VERSIONS, Cluster, paced
from monitored import FORGETTING, freeze

BLOCKS = 600
BLOCKS_PER_FILE = 50
STOCK = 300
BROKEN = "monitors = { decommission = { enabled = true; busy = ; }; };\n"
STEPS = "enabled = true; min_limit = 2; busy = 2; healthy = 1; ramp_up = 6; ramp_down = 100;"


@pytest.fixture(scope="module", params=VERSIONS)
def started(request, tmp_path_factory):
    """It starts on a broken file, which the first test relies on."""
    cluster = Cluster(tmp_path_factory.mktemp("hdfs"), request.param, STOCK, ["-Xcheck:jni"])
    cluster.write(BROKEN)
    try:
        cluster.start(BLOCKS)
        assert cluster.info()["SoftwareVersion"] == request.param
        yield cluster
        cluster.stop_name_node()
    finally:
        cluster.stop()


@pytest.fixture
def cluster(started):
    started.recommission()
    return started


@pytest.fixture
def loaded(cluster):
    start_afresh(cluster, "enabled = true;")
    cluster.ask("load 20")
    await_tick(cluster, lambda tick: tick["demand"])
    yield cluster
    cluster.rest()


def start_afresh(cluster, keys):
    cluster.reload(FORGETTING)
    cluster.reload(paced(keys))


def await_tick(cluster, is_wanted):
    cluster.until(lambda: any(map(is_wanted, cluster.ticks())))


def limits_of_a_decommission(cluster):
    earlier = len(cluster.runs())
    cluster.exclude(cluster.leaver)
    cluster.until(cluster.has_left)
    assert cluster.held(cluster.stayer) == BLOCKS
    return {limit for _, limit in cluster.runs()[earlier:]}


def next_limit(cluster):
    earlier = len(cluster.runs())
    return cluster.until(lambda: cluster.runs()[earlier:])[0][1]


def reconfigure(cluster, limit):
    cluster.configure({STOCK_LIMIT: limit})
    assert cluster.ask(f"dfsadmin -reconfig namenode {cluster.rpc} start") == "0"


def test_a_broken_file_at_start_leaves_the_stock_monitor(cluster):
    assert limits_of_a_decommission(cluster) == {STOCK}
    cluster.sees(generation=0, last_reload_ok=0, pacing=0, pending_limit=STOCK)
    assert re.search(r"ERROR NameNodePlugin: \S+/conf/tidegate.conf:1\b", cluster.log())
    assert cluster.log().count("the stock limit applies: no accepted file") == 1


def test_a_decommission_follows_the_load_through_reloads_and_a_swap(cluster):
    cluster.reload(paced(f"{STEPS} limit = 14; max_limit = 14;"))
    cluster.sees(pending_limit=14, limit=14, signal=0, work_remaining=0, pacing=1)
    cluster.exclude(cluster.leaver)
    cluster.until(cluster.copies)

    cluster.ask("load 0")
    loaded = cluster.sees(pending_limit=2, limit=2)
    assert loaded["ticks_total.down"] >= 1
    assert next_limit(cluster) <= 2
    # In microseconds, it would be far above this.
    cluster.until(lambda: 2 <= cluster.metrics()["signal"] < 2000)

    cluster.reload(paced(f"{STEPS} limit = 14; max_limit = 20;"))
    accepted = cluster.sees(max_limit=20, limit=2, last_reload_ok=1)
    cluster.write(BROKEN)
    refused = cluster.sees(last_reload_ok=0, max_limit=20, generation=accepted["generation"])
    assert refused["failed_reloads_total"] == accepted["failed_reloads_total"] + 1
    assert "tidegate.conf:1" in cluster.status()["reload_error"]
    assert cluster.rest()[0] > 0

    cluster.sees(pending_limit=20, limit=20, signal=0)
    cluster.reload(paced(f"{STEPS} limit = 14; max_limit = {STOCK};", "adaptive"))
    swapped = cluster.until(lambda: (m := cluster.metrics())["max_limit"] == STOCK and m)
    assert cluster.status()["plugin"] == "adaptive"
    assert 0 < swapped["work_remaining"] < BLOCKS
    cluster.until(cluster.has_left)
    assert max(tick["used"] for tick in cluster.ticks()) > 20

    report = cluster.ask("fsck")
    assert "is HEALTHY" in report
    assert f"Total blocks (validated): {BLOCKS} " in report
    for fault in ("Under-replicated", "Missing", "Corrupt"):
        assert f"{fault} blocks: 0 " in report
    assert cluster.held(cluster.stayer) == BLOCKS
    assert int(cluster.ask("verify")) == BLOCKS
    own = {name for name in cluster.bean("io.tidegate:type=Tidegate") if "tidegate_" in name}
    assert "tidegate_monitor_limit.decommission" in own
    assert own <= set(cluster.bean("Hadoop:service=NameNode,name=Tidegate"))


def test_blocks_that_cannot_be_copied_do_not_hold_the_limit_down(cluster):
    start_afresh(cluster, "enabled = true; min_limit = 2; max_limit = 2;")
    cluster.exclude(f"{cluster.leaver}\n{cluster.stayer}")
    cluster.until(lambda: cluster.runs()[-1] == (2, 2))
    cluster.reload(paced("enabled = true; min_limit = 2; busy = 1000;", "adaptive"))
    cluster.until(lambda: cluster.runs()[-1][0] >= 8)
    assert cluster.held(cluster.stayer) == 0
    await_tick(cluster, lambda tick: tick["used"] >= 8)


def test_blocks_are_released_in_slices_and_used_counts_them(cluster):
    limit = 150
    start_afresh(cluster, f"enabled = true; min_limit = {limit}; max_limit = {limit};")
    cluster.sees(pending_limit=limit)
    earlier = len(cluster.runs())
    assert max(limits_of_a_decommission(cluster)) <= limit
    releases = [pending < allowed for pending, allowed in cluster.runs()[earlier:]]
    assert sum(releases) >= 2 * BLOCKS / limit
    # Each copy counts for an interval's ticks, but none does once the node has left.
    ticks = cluster.ticks()
    assert max(tick["used"] for tick in ticks) <= limit
    copied = sum(now["used"] * (now["now"] - last["now"]) / 1000 for last, now in pairwise(ticks))
    assert copied >= 0.6 * BLOCKS
    cluster.until(lambda: cluster.ticks()[-1]["used"] == 0)


def test_a_stall_counts_though_no_call_is_timed_through_it(loaded):
    freeze(loaded.processes["name"], seconds=1.5)
    await_tick(loaded, lambda tick: tick["signal"] >= 1000)


def test_a_stuck_call_counts_while_others_finish(loaded):
    """A handler reads the exclude file, which as a pipe holds it until something is written."""
    exclude = loaded.folder / "exclude"
    exclude.unlink()
    os.mkfifo(exclude)
    with ThreadPoolExecutor(1) as pool:
        refreshing = pool.submit(loaded.ask, "dfsadmin -refreshNodes")
        with exclude.open("w"):
            exclude.unlink()
            exclude.touch()
            await_tick(loaded, lambda tick: tick["signal"] >= 2000 and tick["demand"])
        assert refreshing.result() == "0"


def test_the_mean_queue_time_can_set_the_pace_alone(loaded):
    keys = "enabled = true; min_limit = 5; signals = { queue_time = { busy = 0.001; }; };"
    loaded.reload(paced(keys))
    loaded.sees(pending_limit=5)
    assert loaded.status()["monitors"]["decommission"]["governing"] == "queue_time"


def test_processing_time_overrides_the_signal(cluster):
    cluster.reload(paced("enabled = true; min_limit = 3; busy = 100000; force_min_at = 0.001;"))
    cluster.ask("load 20")
    assert cluster.sees(pending_limit=3)["ticks_total.force_min"] >= 1
    cluster.rest()


def test_a_pause_schedules_nothing_and_off_is_stock(cluster):
    reason = 'a "b" \\ %s {} é 🌊'
    cluster.reload(paced("enabled = false; limit = 7; min_limit = 7;"))
    assert cluster.answer("pause", reason)["reason"] == reason
    cluster.sees(pending_limit=0, manual=1)
    cluster.exclude(cluster.leaver)
    cluster.until(lambda: cluster.runs()[-3:] == [(0, 0)] * 3)
    assert cluster.held(cluster.stayer) == 0
    assert reason in cluster.log()

    cluster.answer("resume")
    assert limits_of_a_decommission(cluster) - {0} == {STOCK}
    cluster.sees(pacing=0, manual=0, pending_limit=STOCK)
    actions = [each for each in cluster.answer("history")["entries"] if each["event"] != "tick"]
    assert [each["event"] for each in actions] == ["set_limit", "resume"]


def test_hadoops_own_limit_is_the_ceiling(cluster):
    cluster.reload(paced("enabled = true; min_limit = 200; max_limit = 200;"))
    cluster.sees(pending_limit=200, ceiling=STOCK)
    reconfigure(cluster, 50)
    cluster.sees(pending_limit=50, ceiling=50, limit=200)
    assert "pending.limit caps the limit at 50" in cluster.log()

    # Hadoop applies only what differs from its record, so that must not be the paced limit.
    reconfigure(cluster, 200)
    cluster.sees(pending_limit=200, ceiling=200)
    reconfigure(cluster, STOCK)
    cluster.sees(pending_limit=200, ceiling=STOCK)


def test_a_monitor_that_observes_leaves_the_stock_limit(cluster):
    cluster.reload(paced("enabled = true; observe = true; limit = 7; min_limit = 7;"))
    cluster.sees(pacing=0, job_held=0, pending_limit=STOCK)
    assert limits_of_a_decommission(cluster) == {STOCK}


def test_a_pause_takes_back_what_is_queued_and_outlives_its_monitor(cluster):
    cluster.reload(paced("enabled = false;"))
    cluster.exclude(f"{cluster.leaver}\n{cluster.stayer}")
    cluster.until(lambda: cluster.queued() == STOCK)
    cluster.answer("pause")
    cluster.sees(deferred_blocks=STOCK)
    # The stock monitor offers them all again at once, and they must come back at the new pace.
    cluster.answer("set-limit", "1", "3600")
    cluster.sees(pending_limit=1)
    cluster.await_runs(2)
    assert cluster.until(cluster.queued) < STOCK / 2
    cluster.answer("pause")
    cluster.sees(pending_limit=0, deferred_blocks=STOCK)
    cluster.reload(FORGETTING)
    cluster.exclude(cluster.leaver)
    cluster.assert_keeps_to(0)
    cluster.sees(pacing=0, job_held=1)
    assert cluster.status()["job"]["held"] == 'no accepted file has a monitor named "decommission"'

    cluster.reload(paced("enabled = false;"))
    cluster.sees(pacing=1, job_held=0, manual=1)
    assert cluster.copies() == 0
    cluster.answer("resume")
    cluster.until(cluster.has_left)


def test_a_pause_in_safe_mode_is_recorded_once_that_ends(cluster):
    cluster.reload(paced("enabled = true;"))
    assert cluster.ask("dfsadmin -safemode enter") == "0"
    paused = json.loads(cluster.command("pause").stdout)
    assert cluster.ask("dfsadmin -safemode leave") == "0"
    assert (paused["limit"], paused["durable"]) == (0, False)
    assert "safe mode" in paused["job"]["record_error"]
    cluster.until(lambda: cluster.status()["monitors"]["decommission"]["durable"])
    cluster.answer("resume")


def test_a_restart_on_a_broken_file_keeps_a_limit(cluster):
    cluster.reload(paced("enabled = true; min_limit = 2; limit = 3; max_limit = 3;"))
    cluster.sees(pending_limit=3)
    cluster.exclude(cluster.leaver)
    cluster.until(cluster.copies)
    cluster.write(BROKEN)
    # The blocks are then queued as lost before the leaving node reports, as in a large cluster.
    cluster.configure({"dfs.namenode.safemode.threshold-pct": 0})
    cluster.restart_name_node()
    cluster.configure({"dfs.namenode.safemode.threshold-pct": 0.999})
    cluster.assert_keeps_to(2)
    cluster.sees(generation=0, pacing=0, job_held=1, pending_limit=2)


def test_a_pause_under_the_shipped_file_survives_a_restart_and_lets_repairs_through(cluster):
    cluster.reload((ROOT / "conf/hdfs.conf").read_text())
    assert cluster.answer("pause", "upgrade")["durable"]
    cluster.sees(pending_limit=0)
    cluster.exclude(cluster.leaver)
    # For the next two tests, which are spared a restart of their own.
    cluster.cache_metrics(seconds=3600)
    cluster.configure({"rpc.metrics.timeunit": "MILLISECONDS"})
    cluster.restart_name_node()
    cluster.cache_metrics(seconds=1)
    cluster.assert_keeps_to(0)
    assert cluster.copies() == 0
    status = cluster.status()["monitors"]["decommission"]
    assert (status["action"], status["reason"], status["durable"]) == ("manual", "upgrade", True)

    assert cluster.ask("dfs -setrep 2 /data/0") == "0"
    cluster.until(lambda: cluster.copies() == BLOCKS_PER_FILE)
    assert cluster.ask("dfs -setrep 1 /data/0") == "0"
    cluster.exclude("")
    cluster.answer("resume")


def test_readings_do_not_wait_for_hadoops_cache_of_its_metrics(loaded):
    cached = loaded.bean("Hadoop:service=NameNode,name=RpcActivityForPort*")
    loaded.until(lambda: len({tick["override"] for tick in loaded.ticks()}) >= 5)
    assert loaded.bean(cached["name"]) == cached


def test_times_under_hadoops_unit_do_not_read_as_calm(loaded):
    keys = "enabled = true; min_limit = 5; signals = { queue_time = { busy = 0.9; }; };"
    loaded.reload(paced(keys))

    def times():
        ticks = [tick for tick in loaded.ticks() if tick["demand"] and "signals" in tick]
        return [tick["signals"]["queue_time"] for tick in ticks]

    loaded.until(lambda: len(times()) >= 3)
    assert min(times()) >= 0.9


def test_with_no_native_library_a_pause_holds_until_its_record_is_removed(cluster):
    cluster.reload(paced("enabled = true;"))
    cluster.answer("pause")
    cluster.restart_name_node(f"-Dtidegate.native.dir={cluster.folder}/absent")
    cluster.exclude(cluster.leaver)
    cluster.assert_keeps_to(0)
    assert cluster.copies() == 0
    cluster.sees(pacing=0, job_held=1, pending_limit=0)
    assert re.search("ERROR .* cannot load the native library: .*/absent/", cluster.log())
    refused = cluster.command("resume")
    assert refused.returncode == 1
    assert "cannot load the native library" in json.loads(refused.stdout)["error"]["message"]

    cluster.recommission()
    assert cluster.ask("dfs -setfattr -x trusted.tidegate /") == "0"
    cluster.sees(pacing=0, job_held=0, pending_limit=STOCK)
    assert limits_of_a_decommission(cluster) == {STOCK}
