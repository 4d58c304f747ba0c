"""One decommission through three failovers of a real pair. Each test goes on from the last."""

import json

import pytest
from hadoop import VERSIONS, paced
from monitored import FORGETTING
from pair import Pair

BLOCKS = 600
STOCK = 300
FLOOR, LIMIT = 2, 3


def file_of(pair, keys=f"enabled = true; min_limit = {FLOOR}; limit = {LIMIT};"):
    return paced(f"{keys} max_limit = {LIMIT};", top=f'state_dir = "{pair.name}-state";')


@pytest.fixture(scope="module", params=VERSIONS)
def pair(request, tmp_path_factory):
    pair = Pair(tmp_path_factory.mktemp("pair"), request.param, STOCK, ["-Xcheck:jni"])
    pair.write(file_of(pair))
    with pair.standby():
        pair.write(file_of(pair))
    try:
        pair.start(BLOCKS)
        pair.update_standby()
        yield pair
        pair.check_log()
        with pair.standby():
            pair.check_log()
    finally:
        pair.stop()


def test_a_standby_refuses_controls_and_learns_nothing_from_its_calm(pair):
    with pair.standby():
        for command in ("pause", "resume"):
            refused = pair.command(command)
            assert refused.returncode == 1
            assert "not the active one" in json.loads(refused.stdout)["error"]["message"]
        assert pair.answer("history")["entries"] == []


def test_a_pause_survives_a_crash_that_the_standby_has_not_read_up_to(pair):
    pair.answer("pause", "drill")
    pair.sees(pending_limit=0)
    pair.exclude(pair.leaver)
    with pair.standby():
        assert pair.status()["job"]["limit"] == LIMIT
    pair.crash()
    pair.sees(pending_limit=0, pacing=1, manual=1, deferred_blocks=BLOCKS)
    pair.assert_keeps_to(0)
    assert pair.copies() == 0
    assert pair.status()["monitors"]["decommission"]["reason"] == "drill"


def test_a_resume_outranks_the_standbys_stored_pause_and_a_failover_stays_paced(pair):
    pair.update_standby()
    with pair.standby():
        pair.sees(manual=1)
    pair.answer("resume")
    pair.until(pair.copies)
    pair.fail_over()
    pair.sees(pending_limit=LIMIT, pacing=1, manual=0)
    before = pair.copies()
    pair.assert_keeps_to(LIMIT)
    pair.until(lambda: pair.copies() > before)


def test_a_name_node_with_no_monitor_takes_over_at_the_floor(pair):
    with pair.standby():
        pair.reload(f'state_dir = "{pair.name}-state"; {FORGETTING}')
    pair.fail_over()
    pair.sees(pending_limit=FLOOR, pacing=0, job_held=1)
    pair.assert_keeps_to(FLOOR)


def test_off_gives_every_block_back_to_hadoop_and_both_see_the_node_leave(pair):
    pair.reload(file_of(pair, f"enabled = false; min_limit = {FLOOR};"))
    pair.sees(pending_limit=STOCK, job_held=0, deferred_blocks=0)
    pair.until(pair.has_left)
    assert pair.copies() == BLOCKS
    assert int(pair.ask("verify")) == BLOCKS
    with pair.standby():
        pair.until(pair.has_left)
