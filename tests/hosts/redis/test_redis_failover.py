"""The gated failover, with a real replica."""

import re
import time

from daemon import eventually
from helpers import (
    add_replica,
    await_agreement,
    await_failover,
    await_job,
    await_ticks,
    conf,
    frozen,
    refused,
    slow_job,
    writing,
)
from server import Sentinel, fields


def audit(server):
    return [fields(entry)["event"] for entry in server("TIDEGATE", "AUDIT")]


def test_a_failover_in_the_middle_of_a_delete_loses_nothing(start):
    old = start()
    number = slow_job(old)
    new = add_replica(start, old)
    with writing(old, until_demoted=True) as counts:
        old("TIDEGATE", "FAILOVER", "TO", "127.0.0.1", new.port)
        await_failover(old, "done")
    job = await_job(old, number, "interrupted")
    assert (old("ROLE")[0], new("ROLE")[0]) == ("slave", "master")
    assert (new("DBSIZE"), new("GET", "count")) == (100001 - job["deleted"], str(counts[-1]))
    await_agreement(old, new)
    await_job(new, new("TIDEGATE", "DELETE", "old:*"))
    await_agreement(old, new)
    assert old("KEYS", "*") == ["count"]


def test_it_holds_for_a_lagging_replica_and_then_for_approval(start):
    old = start(conf(gate='approval = "manual";'))
    new = add_replica(start, old)
    with frozen(new):
        old("SET", "large", "x" * 200000)
        old("TIDEGATE", "FAILOVER")
        assert await_failover(old, "holding", "behind")["lag"] > 200000
        assert old("SET", "writes", "go on") == "OK"
        with refused("already under way"):
            old("TIDEGATE", "FAILOVER")
    await_failover(old, "holding", "approv")
    old("TIDEGATE", "APPROVE", "REASON", "drill")
    await_failover(old, "done")
    assert (new("GET", "writes"), audit(old)) == ("go on", ["approve", "commit"])


def test_lag_is_not_judged_between_acknowledgements(start):
    old = start()
    new = add_replica(start, old)
    with frozen(new):
        old("SET", "large", "x" * 200000)
        began = time.monotonic()
        old("TIDEGATE", "FAILOVER")
        await_failover(old, "holding", "behind")
        await_ticks(old)
        holds = re.search(r'verdicts_total\{.*"lagging".* (\d+)', old("TIDEGATE", "METRICS"))
        # The first call, an acknowledgement that was on its way, and each overdue one.
        assert 1 <= int(holds[1]) <= 2 + (time.monotonic() - began) / 1.5


def test_it_holds_for_a_silent_replica_and_a_missing_one(start):
    old = start(conf(gate='max_age = "1s";'))
    new = add_replica(start, old)
    with frozen(new):
        eventually(lambda: old.info("slave0", "replication")["lag"] > 1)
        old("TIDEGATE", "FAILOVER")
        silent = await_failover(old, "holding", "the replica")
        old("CLIENT", "KILL", "TYPE", "replica")
        eventually(lambda: await_failover(old, "holding")["why"] != silent["why"])
        old("TIDEGATE", "ABORT")
    await_failover(old, "rolled_back")
    assert (old("ROLE")[0], audit(old)) == ("master", ["abort"])


def test_a_switch_that_stalls_is_ended_and_the_delete_goes_on(start):
    text = conf().replace("100000", "100000000")
    old = start(text)
    new = add_replica(start, old)
    with frozen(new):
        number = slow_job(old, 20000)
        old("TIDEGATE", "FAILOVER")
        await_failover(old, "switching")
        await_job(old, number, "waiting")
        old("TIDEGATE", "ABORT")
        await_job(old, number, "running")
        old.reload(text.replace('"30s"', '"50ms"'))
        old("TIDEGATE", "FAILOVER")
        await_failover(old, "failed", "still the primary")
    old("TIDEGATE", "RESUME")
    assert await_job(old, number)["deleted"] == 20000


def test_it_rolls_back_at_the_deadline_or_when_the_role_changes(start):
    old = start(conf(gate='approval = "manual"; timeout = "20ms";'))
    new = add_replica(start, old)
    with refused("no such replica"):
        old("TIDEGATE", "FAILOVER", "TO", "127.0.0.1", old.port)
    with frozen(new):
        old("SET", "large", "x" * 200000)
        old("TIDEGATE", "FAILOVER")
        await_failover(old, "rolled_back")
    old.reload(conf(gate='approval = "manual";'))
    old("TIDEGATE", "FAILOVER")
    old("FAILOVER")
    await_failover(old, "rolled_back", "something else")
    assert audit(old) == ["rollback", "abort"]


def await_approval(start, top=""):
    old = start(conf(gate='approval = "manual";', top=top))
    add_replica(start, old)
    old("TIDEGATE", "FAILOVER")
    await_failover(old, "holding", "approv")
    return old


def test_it_outlasts_a_reload_but_not_its_gate(start):
    old = await_approval(start)
    old.reload(conf(gate='approval = "manual"; settle = "1ms";'))
    assert (old.info("failover_state"), audit(old)) == ("holding", [])
    old.reload(re.sub('"cutover".*100000;', '"reassign";', conf()))
    await_failover(old, "failed", "gate")


def test_it_leaves_a_failover_to_sentinel(start):
    old = await_approval(start)
    sentinel = Sentinel(old).start()
    try:
        await_failover(old, "rolled_back", "Sentinel")
        with refused("a Sentinel watches this server; use SENTINEL FAILOVER"):
            old("TIDEGATE", "FAILOVER")
        assert (old("ROLE")[0], audit(old)) == ("master", ["abort"])
    finally:
        assert sentinel.stop()
    eventually(lambda: not old("PUBSUB", "CHANNELS"))
    listener = old.connect().pubsub()
    listener.subscribe("news")
    eventually(listener.get_message)
    old.reload(conf())
    old("TIDEGATE", "FAILOVER")
    await_failover(old, "done")


def test_it_refuses_if_a_sentinel_could_be_hidden(start):
    old = start(None, "--rename-command", "PUBSUB", "")
    add_replica(start, old)
    listener = old.connect().pubsub()
    listener.subscribe("news")
    eventually(listener.get_message)
    with refused("cannot tell whether a Sentinel"):
        old("TIDEGATE", "FAILOVER")
    listener.close()
    eventually(lambda: not old.info("pubsub_channels", "stats"))
    old("TIDEGATE", "FAILOVER")
    await_failover(old, "done")


def test_a_restart_closes_its_cut_over(start):
    old = await_approval(start, 'state_dir = "state";')
    old.stop()
    old.start()
    assert fields(fields(old.status()["gates"])["failover"])["open"] == []
    assert audit(old) == ["abort"]


def test_a_full_disk_does_not_stop_an_abort(start):
    old = await_approval(start, 'state_dir = "state";')
    old.limit_files(0)
    old("TIDEGATE", "ABORT")
    await_failover(old, "rolled_back", "not in the audit")


def test_a_hand_over_that_cannot_log_in_says_what_to_do(start):
    old = start(None, "--masterauth", "wrong")
    new = add_replica(start, old)
    new("CONFIG", "SET", "requirepass", "secret")
    old("TIDEGATE", "FAILOVER")
    await_failover(old, "switching", "masterauth")
    with refused("may already be a primary"):
        old("TIDEGATE", "ABORT")
    old("CONFIG", "SET", "masterauth", "secret")
    await_failover(old, "done")
