"""The worker: its signal, reloads, requests and absence."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cluster import Session
from daemon import AWKWARD, eventually, replace
from driver import BUILD, PATIENCE, ROOT
from helpers import BACKFILL, advances, config, frozen, is_waiting, make_items, status, touches
from psycopg2 import errors

VIEWS = ["config", "status", "history", "cutovers", "audit", "metrics"]
CONTROLS = [
    "pause('backfill')",
    "resume('backfill')",
    "set_limit('backfill', 5)",
    "reload()",
    "cutover('switch', 'a', '{b}')",
    "approve('switch', 'a')",
    "abort('switch', 'a')",
    "pace('backfill')",
    "report_copy('{}')",
    "request('{}')",
    "exchange('{}')",
    "request_rows('{}')",
    "flush_wal()",
]


def test_reloads_and_swaps_under_load_fail_no_client(server, sql, background):
    make_items(sql, 50000)
    server.run("pgbench", "-iq")
    load = server.spawn("pgbench", "-n", "-c", 4, "-R", 500, "-T", 600)
    try:
        eventually(lambda: sql("SELECT count(*) FROM pgbench_history"))
        sql("SELECT tidegate.set_limit('backfill', 500)")
        job = background(BACKFILL)
        generation, refused = sql("SELECT generation, failed_reloads FROM tidegate.config")
        for text, expected in [
            (config("busy = 70000;"), (generation + 1, refused, "adaptive")),
            (config("bussy = 5;"), (generation + 1, refused + 1, "adaptive")),
            (config(plugin="classic"), (generation + 2, refused + 1, "classic")),
        ]:
            server.write(text)
            sql("SELECT pg_reload_conf()")
            query = "SELECT (generation, failed_reloads, plugin) = %s FROM tidegate.config"
            eventually(lambda: sql(query, expected))  # noqa: B023
            advances(sql)
        assert re.search(r"WARNING: +tidegate: .*tidegate.conf:2: .*bussy", server.log())
        sql("SELECT tidegate.set_limit('backfill', 1000000)")
        job.result(PATIENCE)
    finally:
        load.send_signal(signal.SIGALRM)
        report = load.communicate()[0]
    assert load.returncode == 0, report
    assert "number of failed transactions: 0 " in report
    assert touches(sql) == {1: 50000}


@pytest.mark.parametrize(
    ("text", "cause"),
    [(config().replace('"bytes"', '"offsets"'), "bytes"), (config(group="quantile = 99;"), "most")],
    ids=["unit", "quantile"],
)
def test_reload_raises_the_reason_for_a_refusal(server, text, cause):
    with pytest.raises(errors.ConfigFileError, match=cause):
        server.configure(text)


def test_with_a_broken_file_it_serves_and_jobs_do_not_start(server):
    make_items(server.sql, 5)
    server.write(config("bussy = 5;"))
    server.restart()
    sql = server.sql
    generation, reason = sql("SELECT generation, reload_error FROM tidegate.config")
    assert (generation, "bussy" in reason, reason in server.log()) == (0, True, True)
    with pytest.raises(errors.ConfigFileError, match="bussy"):
        sql(BACKFILL)
    assert touches(sql) == {0: 5}
    server.configure(config())
    sql(BACKFILL)
    assert touches(sql) == {1: 5}


def test_a_policy_that_comes_late_is_loaded_with_no_reload(server):
    policy = server.data / "late.so"
    server.write(config(plugin="./late.so"))
    server.restart()
    assert server.sql("SELECT generation FROM tidegate.config") == 0
    replace(policy, (BUILD / "lib/tidegate/classic.so").read_bytes())
    eventually(lambda: server.sql("SELECT plugin FROM tidegate.config") == "classic")
    make_items(server.sql, 5)
    server.sql(BACKFILL)
    assert touches(server.sql) == {1: 5}


def test_a_pause_that_cannot_be_stored_takes_effect_and_says_so(server, sql):
    store = server.data / "tidegate_state/tidegate.db"
    aside = store.rename(store.with_suffix(".aside"))
    try:
        assert "will not survive a restart" in sql("SELECT tidegate.pause('backfill')")
        assert status(sql, '"limit"') == 0
    finally:
        aside.rename(store)
    eventually(lambda: status(sql, "detail ->> 'durable'") == "true")


def test_without_preloading_calls_say_so_and_records_stay(server):
    make_items(server.sql, 5)
    server.sql(BACKFILL)
    server.restart(shared_preload_libraries="")
    try:
        server.sql("REFRESH MATERIALIZED VIEW tidegate.progress")
        assert server.sql("SELECT rows_seen FROM tidegate.backfills") == 5
        for statement in ["SELECT tidegate.pace('backfill')", "TABLE tidegate.status"]:
            with pytest.raises(errors.ObjectNotInPrerequisiteState, match="shared_preload"):
                server.sql(statement)
    finally:
        server.restart(shared_preload_libraries="tidegate")


def test_a_job_and_a_pause_outlive_the_worker(server, sql, background):
    make_items(sql, 500)
    sql("SELECT tidegate.pause('backfill', '1 hour', %s)", AWKWARD)
    job = background(BACKFILL)
    eventually(lambda: is_waiting(sql, job))
    worker = server.pid_of("tidegate")
    assert sql("SELECT pg_terminate_backend(%s, 30000)", worker)
    assert status(sql, """"limit", detail ->> 'reason'""") == (0, AWKWARD)
    assert server.pid_of("tidegate") != worker
    assert touches(sql) == {0: 500}
    sql("SELECT tidegate.resume('backfill')")
    job.result(PATIENCE)
    assert touches(sql) == {1: 500}


def test_a_frozen_worker_stops_work_and_leaves_no_caller_hanging(server, sql):
    make_items(sql, 20000)
    sql("SELECT tidegate.set_limit('backfill', 100)")
    caller = Session(server)
    caller("SET tidegate.worker_timeout = '50ms'")
    with frozen(server, "tidegate"):
        for statement in ["SELECT tidegate.pause('backfill')", BACKFILL]:
            with pytest.raises(errors.ConnectionFailure, match="has not answered"):
                caller(statement)
    assert touches(sql)[0] > 0
    assert status(sql, '"limit"') == 100, "the pause was withdrawn"


def test_a_request_fails_as_soon_as_its_worker_exits(server, sql, background):
    with frozen(server, "tidegate") as worker:
        call = background("SET tidegate.worker_timeout = '1h'; SELECT tidegate.pause('backfill')")
        eventually(lambda: is_waiting(sql, call))
        sql("SELECT pg_terminate_backend(%s)", worker)
    assert "exited before it answered" in str(call.exception(PATIENCE))
    assert status(sql, "action") != "manual"


def test_after_a_crash_a_backfill_changes_no_row_twice(server, sql, background):
    make_items(sql, 20000)
    sql("SELECT tidegate.set_limit('backfill', 100)")
    job = background(BACKFILL)
    advances(sql)
    os.kill(server.pid_of("tidegate"), signal.SIGKILL)
    assert job.exception(PATIENCE)
    eventually(lambda: "reinitializing" in server.log())
    server.sql = sql = eventually(server.try_session)
    assert status(sql, '"limit"') == 100
    sql("SELECT tidegate.set_limit('backfill', 1000000)")
    sql(BACKFILL)
    assert touches(sql) == {1: 20000}


def test_more_callers_than_the_queue_holds_each_get_their_own_answer(server, sql, background):
    request = "SELECT tidegate.exchange(json_build_object('op', 'history', 'name', %s)::text)"
    sql("SET tidegate.worker_timeout = '60s'")
    with frozen(server, "tidegate"):
        calls = [
            background(f"SET tidegate.worker_timeout = '60s'; {request}", f"<{index}>")
            for index in range(70)
        ]
        eventually(lambda: is_waiting(sql, calls[-1]))
    for index, call in enumerate(calls):
        assert f"<{index}>" in call.result(PATIENCE)


def test_a_long_answer_and_many_monitors(server, sql):
    names = [f"m{index}_{'x' * 100}" for index in range(200)]
    server.configure(
        config().replace("monitors = {", "monitors = {" + "".join(f"{n} = {{}};" for n in names))
    )
    assert sql("SELECT length(tidegate.metrics_text())") > 256 << 10
    assert Session(server)("SELECT tidegate.pace(%s)", names[31]) == 250
    with pytest.raises(errors.UndefinedObject, match="first 32"):
        sql("SELECT tidegate.pace(%s)", names[32])


SET_BACKEND = """SELECT tidegate.request(
    jsonb_build_object('op', 'backend', 'name', 'r', 'backend', 'b', 'state', %s))"""


def queue_routes(server, count):
    """Their ids are in the answer when the backend becomes ready."""
    keys = 'backends = { b = {}; }; default = "b"; queue_limit = 5000; queue_timeout = "1h";'
    server.configure(config() + f"routers = {{ r = {{ {keys} }}; }};")
    server.sql(SET_BACKEND, "connecting")
    route = """SELECT count(tidegate.request(jsonb_build_object('op', 'route', 'name', 'r',
        'id', lpad(n::text, 200, '0')))) FROM generate_series(1, %s) n"""
    server.sql(route, count)


def test_a_request_with_a_long_answer_runs_once(server, sql):
    queue_routes(server, 2000)
    assert [int(id) for id in sql(SET_BACKEND, "ready")["released"]] == list(range(1, 2001))


def test_a_request_whose_long_answer_went_with_the_worker_does_not_run_again(
    server, sql, background
):
    queue_routes(server, 2000)
    with contextlib.ExitStack() as caller:
        with frozen(server, "tidegate") as worker:
            call = background(f"SET tidegate.worker_timeout = '1h'; {SET_BACKEND}", "ready")
            eventually(lambda: is_waiting(sql, call))
            caller.enter_context(frozen(server, pid=call.session.pid))
        # The worker answers in order, so it now holds the long answer.
        assert sql(SET_BACKEND, "ready")["released"] == []
        assert sql("SELECT pg_terminate_backend(%s, 30000)", worker)
        queue_routes(server, 1)
    assert "ran the request, but exited" in str(call.exception(PATIENCE))
    assert len(sql(SET_BACKEND, "ready")["released"]) == 1


def worst_signal(sql):
    return sql("SELECT max(signal) FROM tidegate.history")


def test_a_transaction_counts_from_its_start_to_its_end(server, sql):
    client = Session(server)

    # The signal is a quantile, so one slow transaction can hide among an earlier test's quick ones.
    def shows_a_slow_one():
        client("BEGIN")
        time.sleep(0.3)
        client("COMMIT")
        return (worst_signal(sql) or 0) > 250

    eventually(shows_a_slow_one)


def test_the_wait_for_a_core_counts(server, sql):
    client = Session(server)
    core = {min(os.sched_getaffinity(0))}
    os.sched_setaffinity(client.pid, core)
    os.sched_setscheduler(client.pid, os.SCHED_IDLE, os.sched_param(0))
    client("SELECT 1")

    def waited():
        return int(Path(f"/proc/{client.pid}/schedstat").read_text().split()[1]) / 1e6

    def shows_a_wait():
        before = waited()
        client("SELECT 1")
        wait = waited() - before
        # With no other transaction for a second, this one is the signal.
        time.sleep(1.2)
        return wait > 1 and (worst_signal(sql) or 0) > 0.8 * wait

    sql("SET tidegate.foreground = off")
    hogs = [
        subprocess.Popen(["yes"], stdout=subprocess.DEVNULL, start_new_session=True)
        for _ in range(8)
    ]
    try:
        for hog in hogs:
            os.sched_setaffinity(hog.pid, core)
        eventually(shows_a_wait)
    finally:
        sql("RESET tidegate.foreground")
        for hog in hogs:
            hog.kill()
            hog.wait()


def test_demand_counts_every_transaction_though_few_are_timed(server, sql):
    server.configure(config(group='interval = "100ms"; quantile = 0.5;'))
    (server.folder / "nothing.sql").write_text("SELECT 1;")
    eventually(lambda: worst_signal(sql) is not None)
    server.run("pgbench", "-n", "-f", "nothing.sql", "-t", 20_000)
    counted = """SELECT sum(demand * extract(epoch FROM at - before)) FROM (SELECT demand, at,
        lag(at) OVER (ORDER BY at) AS before FROM tidegate.history WHERE demand >= 0) ticks"""
    assert eventually(lambda: (total := sql(counted) or 0) > 17_000 and total) < 25_000


def test_a_stuck_foreground_is_overload_and_an_idle_one_is_zero(server, sql, background):
    server.configure(config("busy = 50; limit = 100000;"))
    sql("SELECT pg_advisory_lock(1)")
    stuck = background("SELECT pg_advisory_xact_lock(1)")
    eventually(lambda: status(sql, """"limit" = 100 AND signal > 100"""))
    sql("SELECT pg_advisory_unlock(1)")
    stuck.result(PATIENCE)
    eventually(lambda: status(sql, "signal = 0"))


@contextlib.contextmanager
def steady_load(server, script, *options):
    (server.folder / "load.sql").write_text(script)
    load = server.spawn("pgbench", "-n", "-f", "load.sql", "-T", 600, *options)
    try:
        yield
    finally:
        load.kill()
        load.communicate()


def test_a_stall_behind_a_small_pool_moves_the_signal(server, sql, background):
    server.configure(config(group='interval = "2s";'))
    make_items(sql, 100000)
    sql("SELECT tidegate.pause('backfill')")
    background(BACKFILL)
    pool = "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench'"
    # Two slow transactions among hundreds are far beyond the 95th percentile.
    shown = "SELECT count(*) FROM tidegate.history WHERE signal > 250 AND demand > 200"

    def shows_a_stall():
        eventually(lambda: sql("SELECT count(*) FROM tidegate.history WHERE demand > 200"))
        sql("BEGIN; LOCK orders; SELECT pg_sleep(0.5); COMMIT")
        time.sleep(2)
        return sql(shown)

    sql("CREATE TABLE orders ()")
    with steady_load(server, "TABLE orders;", "-c", 2, "-R", 500):
        eventually(lambda: len(sql.rows(pool)) == 2)
        eventually(shows_a_stall)


def test_sessions_stuck_on_a_lock_move_the_signal_while_others_finish(server, sql, background):
    server.configure(config(group='interval = "200ms";'))
    make_items(sql, 1)
    holder = Session(server)
    newest = "SELECT {} FROM tidegate.history WHERE event = 'tick' ORDER BY at DESC LIMIT 1"
    with steady_load(server, "SELECT 1;", "-c", 2, "-R", 1000):
        holder("SELECT pg_advisory_lock(2)")
        report = background("SELECT pg_sleep(600)")
        standby = background("SELECT pg_advisory_lock(2)")
        age = "SELECT now() - query_start > '2s' FROM pg_stat_activity WHERE pid = %s"
        eventually(lambda: sql(age, report.session.pid) and sql(age, standby.session.pid))
        eventually(lambda: sql(newest.format("signal < 1000 AND demand > 500")))

        holder("BEGIN; UPDATE items SET touched = 1")
        try:
            stuck = [background("UPDATE items SET touched = 2") for _ in range(2)]
            eventually(lambda: sql(newest.format("signal > 1000 AND demand > 500")))
        finally:
            holder("COMMIT")
        for update in stuck:
            update.result(PATIENCE)
        eventually(lambda: sql(newest.format("signal < 1000")))


def test_commits_that_wait_for_a_standby_move_the_signal_while_reads_finish(
    server, sql, background
):
    def name_standby(name):
        sql(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        sql("SELECT pg_reload_conf()")

    def has_one_waiting():
        background("SET synchronous_commit = on; INSERT INTO payments DEFAULT VALUES")
        time.sleep(1)
        return sql(waiting)

    server.configure(config(group='interval = "200ms";'))
    sql("CREATE TABLE payments ()")
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    shown = "SELECT count(*) FROM tidegate.history WHERE signal > 2000 AND demand > 500"
    with steady_load(server, "SELECT 1;", "-c", 2, "-R", 1000):
        name_standby("absent")
        try:
            eventually(has_one_waiting)
            eventually(lambda: sql(shown))
        finally:
            name_standby("")


def test_the_views_show_a_pause(server, sql):
    sql("SELECT tidegate.pause('backfill', reason => %s)", AWKWARD)
    watcher = Session(server, "watcher")
    assert status(watcher, '"limit", action') == (0, "manual")
    query = "SELECT event, reason FROM tidegate.history WHERE event <> 'tick' ORDER BY at DESC"
    assert watcher(query) == ("set_limit", AWKWARD)
    query = "SELECT labels, value FROM tidegate.metrics WHERE name = 'tidegate_monitor_manual'"
    assert watcher.rows(query) == [({"monitor": "backfill"}, 1)]
    assert watcher("SELECT labels FROM tidegate.metrics WHERE name ~ 'generation'") == {}


@pytest.mark.parametrize("role", ["plain", "watcher"])
def test_ordinary_roles_cannot_control(server, role):
    session = Session(server, role)
    for call in CONTROLS:
        with pytest.raises(errors.InsufficientPrivilege):
            session(f"SELECT tidegate.{call}")


def test_watching_needs_pg_monitor_and_changes_nothing(server):
    plain, watcher = Session(server, "plain"), Session(server, "watcher")
    for view in VIEWS:
        watcher(f"TABLE tidegate.{view}")
        with pytest.raises(errors.InsufficientPrivilege):
            plain(f"TABLE tidegate.{view}")
    with pytest.raises(errors.InvalidParameterValue):
        watcher("SELECT tidegate.report('resume', 'backfill')")
    with pytest.raises(errors.InvalidParameterValue):
        watcher("SELECT * FROM tidegate.report_rows('resume', 'backfill') AS (why text)")
    with pytest.raises(errors.DatatypeMismatch):
        watcher("SELECT * FROM tidegate.report_rows('status') AS (generation text)")
    with pytest.raises(errors.InsufficientPrivilege):
        plain("SELECT * FROM tidegate.report_rows('status') AS (generation bigint)")


def test_one_control_can_be_granted(server, sql):
    sql("CREATE ROLE oncall LOGIN; GRANT EXECUTE ON FUNCTION tidegate.pause TO oncall")
    Session(server, "oncall")("SELECT tidegate.pause('backfill')")
    assert status(sql, '"limit"') == 0


def test_the_manuals_sql_runs_with_the_shipped_file(server, sql):
    server.configure((ROOT / "conf" / "postgres.conf").read_text())
    manual = (ROOT / "docs" / "postgres.md").read_text()
    script = server.folder / "manual.sql"
    script.write_text("".join(re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)))
    script.chmod(0o644)
    sql("CREATE DATABASE manual")
    sql("SELECT tidegate.set_limit('backfill', 1000000)")
    server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-d", "manual", "-f", script)
    query = "SELECT count(*) FROM orders WHERE cents = id * 25"
    assert Session(server, dbname="manual")(query) == 95001
    assert status(sql, "plugin, busy") == ("adaptive", 20)
