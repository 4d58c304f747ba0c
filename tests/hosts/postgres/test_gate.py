"""The cut-over gate, with a real standby."""

import contextlib

import pytest
from cluster import Server
from daemon import eventually
from driver import ROOT
from helpers import config, frozen, manual_block, replay_paused, run_script, write
from psycopg2 import errors


@pytest.fixture
def ask(request, sql, standby):
    def ask(standbys=("east",), need=None, probe=False):
        query = "SELECT verdict, reason, lag FROM tidegate.cutover('switch', %s, %s, %s, %s)"
        return sql(query, request.node.name, list(standbys), need, probe)

    eventually(lambda: ask(probe=True)[0] == "commit")
    return ask


def receiver_frozen(standby):
    return frozen(standby, "walreceiver")


def commits_with_every_row(ask, standby):
    eventually(lambda: ask()[:2] == ("commit", "ready"))
    return standby.sql("SELECT count(*) FROM written") == 30000


@pytest.mark.parametrize("trouble", [replay_paused, receiver_frozen])
def test_it_holds_until_the_standby_has_caught_up(sql, standby, ask, trouble):
    with trouble(standby):
        write(sql)
        verdict, reason, lag = ask()
        assert (verdict, reason, lag > 1000000) == ("hold", "lagging", True)
        assert ("hold", "lagging") in sql.rows("SELECT verdict, reason FROM tidegate.cutovers")
    assert commits_with_every_row(ask, standby)


def test_it_holds_while_the_standby_is_stopped(sql, standby, ask):
    standby.stop()
    try:
        eventually(lambda: not sql("SELECT count(*) FROM pg_stat_replication"))
        assert ask() == ("hold", "unknown", None)
        write(sql)
        assert ask() == ("hold", "unknown", None)
    finally:
        standby.start()
    assert commits_with_every_row(ask, standby)


def test_a_silent_standby_is_unknown_even_with_no_lag(server, standby, ask):
    server.configure(config(gate='max_age = "200ms";').replace("lag = 0", "lag = 1000000000"))
    with receiver_frozen(standby):
        eventually(lambda: ask(probe=True)[:2] == ("hold", "unknown"))


def test_an_asynchronous_commit_counts(sql, standby, ask):
    with replay_paused(standby):
        sql("SET LOCAL synchronous_commit = off; CREATE TABLE written ()")
        assert ask()[:2] == ("hold", "lagging")


def test_it_commits_on_an_idle_primary_at_a_segments_start(sql, ask):
    sql("SELECT pg_switch_wal()")
    eventually(lambda: ask()[:2] == ("commit", "ready"))


def test_every_named_standby_is_needed_unless_told(ask):
    assert ask(["east", "west"])[0] == "hold"
    eventually(lambda: ask(["east", "west"], need=1)[0] == "commit")


def test_approval(request, server, sql, ask):
    server.configure(config(gate='approval = "manual";'))
    eventually(lambda: ask()[1] == "awaiting_approval")
    sql("SELECT tidegate.approve('switch', %s, 'go')", request.node.name)
    eventually(lambda: ask()[0] == "commit")
    events = sql("SELECT array_agg(event) FROM tidegate.audit WHERE id = %s", request.node.name)
    assert events[-1] == "commit"


def test_an_abort_is_final(request, sql, ask):
    assert ask(["west"])[0] == "hold"
    sql("SELECT tidegate.abort('switch', %s)", request.node.name)
    assert ask(["west"])[:2] == ("rollback", "aborted")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="rollback, aborted"):
        ask()


def test_an_old_commit_stands_only_while_the_standbys_agree(request, server, sql, standby, ask):
    server.configure(config().replace("lag = 0", "lag = 500000"))
    query = """SELECT verdict, replayed, decided BETWEEN now() - interval '1h' AND now() + '1h'
               FROM tidegate.cutover('switch', %s, '{east}')"""
    assert sql(query, request.node.name) == ("commit", False, True)
    assert sql(query, request.node.name) == ("commit", True, True)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="other targets"):
        ask(["west"])
    with replay_paused(standby):
        write(sql)
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match=r"at 20.*not ready now"):
            ask()


def test_only_a_known_cutover_can_be_continued(request, sql, ask):
    query = "SELECT verdict FROM tidegate.continue_cutover('switch', %s, '{west}')"
    with pytest.raises(errors.UndefinedObject, match="forgotten"):
        sql(query, request.node.name)
    assert ask(["west"])[0] == sql(query, request.node.name) == "hold"


def test_a_standby_refuses_to_judge_but_shows_its_status(standby):
    assert standby.sql("SELECT generation FROM tidegate.config") >= 1
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="is a standby"):
        standby.sql("SELECT tidegate.cutover('switch', 'a', '{b}')")


def test_a_standby_on_a_timeline_that_was_left_behind_is_unknown(installed, server):
    """As an old primary is, if it rejoins without pg_rewind: its position is ahead, but wrong."""
    old, new = Server(installed, "old"), Server(installed, "new")
    with contextlib.ExitStack() as servers:
        servers.callback(old.stop)
        servers.callback(new.stop)
        old.follow(server, "old")
        (old.data / "standby.signal").unlink()
        old.set(wal_keep_size="64MB")
        old.start()
        new.follow(old, "new")
        new.start()
        # At a segment's start there would be nothing to send, and so no reply.
        old.sql("CREATE TABLE before_the_fork ()")
        eventually(lambda: new.sql("SELECT to_regclass('before_the_fork')"))
        new.sql("SELECT pg_promote()")
        write(old.sql)
        old.stop()
        (old.data / "standby.signal").touch()
        (old.data / "postgresql.auto.conf").write_text(
            f"primary_conninfo = 'host={new.folder} user=postgres'"
        )
        old.start()
        query = """SELECT (tidegate.cutover('switch', 'back', '{old}', probe => true)).reason
                   FROM pg_stat_replication WHERE replay_lsn > pg_current_wal_lsn()"""
        assert eventually(lambda: new.sql(query)) == "unknown"


@pytest.mark.parametrize(
    ("standbys", "need"),
    [([], None), ([None], None), (["east", "east"], 2), (["west"], 0), (["west"], -1)],
)
def test_a_bad_list_of_standbys_is_an_error(ask, standbys, need):
    with pytest.raises(errors.InvalidParameterValue):
        ask(standbys, need)


@pytest.mark.usefixtures("ask")
def test_the_manuals_script_runs_with_the_shipped_file(server):
    server.configure((ROOT / "conf" / "postgres.conf").read_text().replace('"2s"', '"1ms"'))
    assert run_script(server, manual_block("sh", "to-east")) == "east has caught up\n"
