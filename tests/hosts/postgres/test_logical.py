"""Real logical replication: the gate's view of a subscriber, and backfills beside a publication."""

import contextlib
import json

import pytest
from cluster import Server, Session
from daemon import eventually
from helpers import BACKFILL, config, make_items, manual_block, run_script, status, touches
from psycopg2 import errors

LOOSE = config().replace("lag = 0", "lag = 1000000000")
REPORT = manual_block("sh", "report_copy").split('"')[3]


@pytest.fixture(scope="module")
def servers(installed):
    source, copy = Server(installed, "source"), Server(installed, "copy")
    with contextlib.ExitStack() as stack:
        for each in (source, copy):
            stack.callback(each.stop)
            each.create(fsync="off", wal_level="logical", wal_retrieve_retry_interval="50ms")
            each.set(wal_receiver_status_interval="1s")
            each.write(LOOSE)
        copy.set(shared_preload_libraries="")
        source.start()
        copy.start()
        yield source, copy


class Link:
    """A table in both servers, and a publication of all tables. The subscriber has no tidegate."""

    def __init__(self, servers):
        self.server, self.subscriber = servers
        self.source, self.copy = self.server.sql, self.subscriber.sql
        self.source("CREATE EXTENSION tidegate; CREATE PUBLICATION everything FOR ALL TABLES")
        self.server.configure(LOOSE)
        make_items(self.source, 100)
        make_items(self.copy, 0)

    def subscribe(self):
        address = f"host={self.server.folder}"
        self.copy("CREATE SUBSCRIPTION east CONNECTION %s PUBLICATION everything", address)
        self.await_stream()

    def await_stream(self):
        query = """SELECT pid FROM pg_stat_replication
                   WHERE application_name = 'east' AND replay_lsn <= sent_lsn"""
        return eventually(lambda: self.source(query))

    def report(self):
        return self.source("SELECT tidegate.report_copy(%s)", json.dumps(self.copy(REPORT)))

    def ask(self, column="reason"):
        query = f"SELECT {column} FROM tidegate.cutover('switch', 'a', '{{east}}', probe => true)"
        return self.source(query)

    def becomes_ready(self):
        eventually(lambda: self.report() == [] and self.ask() == "ready")

    def close(self):
        self.copy("DROP SUBSCRIPTION IF EXISTS east")
        self.source("DROP EXTENSION tidegate; DROP PUBLICATION everything")
        for sql in (self.source, self.copy):
            sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")


@pytest.fixture
def link(servers):
    with contextlib.closing(Link(servers)) as link:
        yield link


def allow_copies(link, workers):
    link.copy(f"ALTER SYSTEM SET max_sync_workers_per_subscription = {workers}")
    link.copy("SELECT pg_reload_conf()")
    show = "SHOW max_sync_workers_per_subscription"
    eventually(lambda: Session(link.subscriber)(show) == str(workers))


@pytest.mark.parametrize("trouble", ["has not started", "fails"])
def test_the_gate_holds_until_the_first_copy_is_known_to_be_complete(link, trouble):
    link.copy("ALTER TABLE items ADD CONSTRAINT snag CHECK (id < 50)")
    allow_copies(link, 2 if trouble == "fails" else 0)
    link.subscribe()
    if trouble == "fails":
        eventually(lambda: "violates check constraint" in link.subscriber.log())
    assert link.ask() == "unknown"
    assert (link.report(), link.ask()) == (["public.items"], "unknown")
    assert "report_copy has not shown a complete copy on east" in link.ask("why")
    link.copy("ALTER TABLE items DROP CONSTRAINT snag")
    allow_copies(link, 2)
    link.becomes_ready()
    assert touches(link.copy) == {0: 100}


def test_a_report_lapses_with_age_a_new_table_or_a_new_connection(link):
    link.subscribe()
    link.becomes_ready()
    link.server.configure(LOOSE.replace("allowed_lag", 'max_age = "500ms"; allowed_lag'))

    def is_unknown_though_it_replies():
        link.source("UPDATE items SET touched = 0 WHERE id = 1")
        query = """SELECT reason = 'unknown' AND clock_timestamp() - reply_time < '250ms'
                   FROM tidegate.cutover('switch', 'a', '{east}', probe => true),
                        pg_stat_replication"""
        return link.source(query)

    eventually(is_unknown_though_it_replies)
    link.server.configure(LOOSE)

    link.becomes_ready()
    for sql in (link.source, link.copy):
        sql('CREATE TABLE "Later" (n int)')
    assert (link.ask(), link.report()) == ("unknown", ['public."Later"'])
    link.copy("ALTER SUBSCRIPTION east REFRESH PUBLICATION")

    link.becomes_ready()
    link.source("SELECT pg_terminate_backend(%s, 30000)", link.await_stream())
    link.await_stream()
    assert link.ask() == "unknown"


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"ready": None}, errors.InvalidParameterValue),
        ({"ready": [None]}, errors.InvalidParameterValue),
        ({"publications": []}, errors.InvalidParameterValue),
        ({"publications": ["other"]}, errors.UndefinedObject),
        ({"slot": "west"}, errors.UndefinedObject),
    ],
)
def test_a_bad_report_is_an_error(link, change, error):
    link.source("SELECT pg_create_logical_replication_slot('east', 'pgoutput', temporary => true)")
    report = {"slot": "east", "reported": "now", "publications": ["everything"], "ready": []}
    with pytest.raises(error, match=r"report needs|publications|west"):
        link.source("SELECT tidegate.report_copy(%s)", json.dumps(report | change))


def test_the_manuals_script_commits_with_no_lag_allowed(link):
    link.server.configure(config().replace("switch =", "switchover ="))
    link.subscribe()
    report = f"SUBSCRIBER=host={link.subscriber.folder}\n{manual_block('sh', 'report_copy')}"
    script = manual_block("sh", "to-east").replace("sleep 1", "report; sleep 0.2")
    assert run_script(link.server, report + script).endswith("east has caught up\n")
    assert touches(link.copy) == {0: 100}


@pytest.mark.parametrize("installed_as", ["1.1", "1.0"])
def test_installing_and_backfilling_leave_a_subscription_running(link, installed_as):
    link.source("DROP EXTENSION tidegate")
    link.subscribe()
    link.source("CREATE EXTENSION tidegate VERSION %s", installed_as)
    link.source("ALTER EXTENSION tidegate UPDATE")
    link.becomes_ready()
    for forget in ["DELETE FROM tidegate.backfills", "TRUNCATE tidegate.backfills"]:
        link.source(BACKFILL)
        link.source(forget)
    link.source("INSERT INTO items VALUES (101, 7)")
    eventually(lambda: touches(link.copy) == {2: 100, 7: 1}, link.subscriber.log)
    link.copy("ALTER SUBSCRIPTION east REFRESH PUBLICATION")
    assert link.source.rows("SELECT tablename FROM pg_publication_tables") == [("items",)]


def test_a_disabled_subscription_counts_by_its_slot(link):
    link.subscribe()
    link.becomes_ready()
    link.server.configure(config("signals = { standby_lag = { stop_at = 1000000; }; };"))
    link.copy("ALTER SUBSCRIPTION east DISABLE")
    eventually(lambda: status(link.source, "standby, standby_state") == ("east", "slot"))
    link.source("INSERT INTO items SELECT generate_series(101, 20000)")
    eventually(lambda: status(link.source, "action") == "stop")
    link.copy("ALTER SUBSCRIPTION east ENABLE")
    eventually(lambda: status(link.source, "action") != "stop")
