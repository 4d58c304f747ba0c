"""The extension in other databases: default privileges, updates, dumps and encodings."""

import contextlib

import pytest
from cluster import Server, Session
from helpers import BACKFILL, PURGE, config, make_items, seen, status, touches
from psycopg2 import errors


def test_default_privileges_neither_add_rights_nor_remove_them(server, sql):
    sql("CREATE DATABASE defaults")
    owner = Session(server, dbname="defaults")
    owner(
        """ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO plain;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO plain;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO plain;
        CREATE EXTENSION tidegate; GRANT EXECUTE ON FUNCTION tidegate.pace TO migrator"""
    )
    for statement in [
        "SELECT tidegate.pause('backfill')",
        "SELECT tidegate.continue_cutover('switch', 'x', '{east}')",
        "SELECT tidegate.report_copy('{}')",
        "TRUNCATE tidegate.backfills",
        "TABLE tidegate.progress",
        "DELETE FROM tidegate.copies",
        "CREATE TABLE tidegate.other ()",
    ]:
        with pytest.raises(errors.InsufficientPrivilege):
            Session(server, "plain", "defaults")(statement)
    make_items(owner, 5)
    owner("GRANT SELECT, UPDATE ON items TO migrator")
    Session(server, "migrator", "defaults")(BACKFILL)
    assert touches(owner) == {1: 5}
    owner("GRANT DELETE ON items TO migrator")
    Session(server, "migrator", "defaults")(PURGE)
    assert touches(owner) == {1: 4}
    assert Session(server, "watcher", "defaults")("SELECT count(*) FROM tidegate.metrics")


def test_an_update_from_1_0_keeps_records_grants_and_views(server, sql):
    sql("CREATE DATABASE updated")
    owner = Session(server, dbname="updated")
    owner(
        """CREATE EXTENSION tidegate VERSION '1.0';
        GRANT EXECUTE ON FUNCTION tidegate.cutover TO migrator;
        CREATE VIEW readiness AS SELECT * FROM tidegate.cutover('switch', 'v', '{a}', NULL, true);
        GRANT TRUNCATE ON tidegate.backfills TO migrator;
        CREATE VIEW done WITH (security_barrier) AS SELECT name, rows_seen FROM tidegate.backfills;
        CREATE VIEW limits AS SELECT "limit" FROM tidegate.status;
        CREATE TABLE kept AS SELECT tidegate.cutover('switch', 'updated', '{a}') answer"""
    )
    make_items(owner, 5)
    owner(BACKFILL)
    records = owner.rows("TABLE tidegate.backfills")

    owner("ALTER EXTENSION tidegate UPDATE")
    owner(BACKFILL)
    assert (owner.rows("TABLE tidegate.backfills"), touches(owner)) == (records, {1: 5})
    assert owner("SELECT verdict, (answer).verdict FROM readiness, kept") == ("hold", "hold")
    owner("SELECT tidegate.abort('switch', 'updated')")
    ask = "SELECT verdict, replayed FROM tidegate.cutover('switch', 'updated', '{a}')"
    assert Session(server, "migrator", "updated")(ask) == ("rollback", True)
    with pytest.raises(errors.InsufficientPrivilege):
        Session(server, "plain", "updated")(ask)
    options = "SELECT reloptions FROM pg_class WHERE relname = 'done'"
    assert (owner("TABLE done"), owner(options)) == (("fill", 5), ["security_barrier=true"])
    Session(server, "migrator", "updated")("TRUNCATE tidegate.backfills")
    assert owner.rows("TABLE done") == []
    owner("DROP VIEW done")


def test_the_views_show_the_same_before_and_after_an_update(server, sql):
    """1.0 reads the library's JSON and Prometheus text, and 1.1 gets typed values."""
    sql("CREATE DATABASE compared")
    owner, reader = Session(server, dbname="compared"), Session(server, "plain", "compared")
    server.configure(config(group='interval = "1m";'))
    owner(
        """CREATE EXTENSION tidegate VERSION '1.0';
        GRANT EXECUTE ON FUNCTION tidegate.report TO plain;
        GRANT SELECT ON ALL TABLES IN SCHEMA tidegate TO plain;
        SELECT tidegate.set_limit('backfill', 9007199254740993, reason => 'a "b" é');
        SELECT tidegate.cutover('switch', 'compared', '{a}');
        SELECT tidegate.cutover('switch', 'ended', '{a}'), tidegate.abort('switch', 'ended')"""
    )
    queries = [
        "TABLE tidegate.config",
        'SELECT monitor, "limit", action, why, busy, finish, detail FROM tidegate.status',
        "SELECT * FROM tidegate.history WHERE at <= %(until)s",
        "SELECT gate, id, started, approved, verdict, reason, lag FROM tidegate.cutovers",
        "TABLE tidegate.audit",
        "SELECT name, labels FROM tidegate.metrics",
        "SELECT name, value::text FROM tidegate.metrics WHERE name ~ 'limit|generation'",
    ]
    until = owner("SELECT quote_literal(max(at)) FROM tidegate.history")

    def shown():
        return [reader.rows(query % {"until": until}) for query in queries]

    before = shown()
    owner("ALTER EXTENSION tidegate UPDATE")
    assert all(before)
    assert shown() == before
    owner("SELECT tidegate.abort('switch', 'compared')")


def test_an_update_runs_no_part_of_another_roles_view(server, sql):
    """Parsing this view again would run the domain's check as the superuser."""
    sql("CREATE DATABASE viewed OWNER plain")
    owner, plain = Session(server, dbname="viewed"), Session(server, "plain", "viewed")
    owner("CREATE EXTENSION tidegate VERSION '1.0'")
    plain(
        """CREATE DOMAIN own AS int CHECK (current_user = 'plain');
        CREATE VIEW mine AS SELECT name, '{1}'::own[] FROM tidegate.backfills"""
    )
    with pytest.raises(errors.DependentObjectsStillExist, match=r"(?s)public.mine.*create them"):
        owner("ALTER EXTENSION tidegate UPDATE")
    plain("DROP VIEW mine")
    owner("ALTER EXTENSION tidegate UPDATE")


def test_a_dump_has_the_grants_that_an_update_kept(server, sql):
    sql("CREATE ROLE keeper LOGIN")
    for name in ("granted", "regranted"):
        sql(f"CREATE DATABASE {name}")
    owner = Session(server, dbname="granted")
    owner(
        """CREATE EXTENSION tidegate VERSION '1.0';
        REVOKE ALL ON tidegate.backfills FROM PUBLIC;
        GRANT TRUNCATE ON tidegate.backfills TO keeper;
        ALTER EXTENSION tidegate UPDATE"""
    )
    server.run("pg_dump", "-Fc", "-f", "grants", "granted")
    server.run("pg_restore", "--exit-on-error", "-d", "regranted", "grants")
    for name in ("granted", "regranted"):
        keeper = Session(server, "keeper", name)
        keeper("TRUNCATE tidegate.backfills")
        with pytest.raises(errors.InsufficientPrivilege):
            keeper("TABLE tidegate.backfills")
        Session(server, dbname=name)("REVOKE ALL ON tidegate.backfills FROM keeper")
    sql("DROP ROLE keeper")


def test_a_role_that_writes_all_data_cannot_report_a_copy(server, sql):
    sql("CREATE ROLE writer LOGIN IN ROLE pg_write_all_data")
    with pytest.raises(errors.InsufficientPrivilege):
        Session(server, "writer")("INSERT INTO tidegate.copies VALUES ('east', now(), '{a}', '{}')")


def test_relations_with_our_names_are_left_to_the_server(server, sql):
    sql("CREATE DATABASE namesakes")
    owner = Session(server, dbname="namesakes")
    owner(
        """CREATE SCHEMA tidegate;
        CREATE MATERIALIZED VIEW tidegate.progress AS SELECT 1 n;
        CREATE VIEW tidegate.backfills AS TABLE tidegate.progress;
        ALTER EXTENSION plpgsql ADD MATERIALIZED VIEW tidegate.progress;
        ALTER EXTENSION plpgsql ADD VIEW tidegate.backfills"""
    )
    with pytest.raises(errors.WrongObjectType):
        owner("TRUNCATE tidegate.backfills")
    owner("REFRESH MATERIALIZED VIEW tidegate.progress WITH NO DATA")
    assert owner("SELECT ispopulated FROM pg_matviews") is False


def stop_halfway_in_1_0(server, owner):
    server.write(config(group='interval = "10ms"; max_batch = 7;'))
    owner(
        """CREATE EXTENSION tidegate VERSION '1.0'; SELECT tidegate.reload();
        CREATE TABLE items (a int, b int, touched int DEFAULT 0, PRIMARY KEY (a, b),
                            CONSTRAINT snag CHECK (touched = 0 OR a < 3));
        INSERT INTO items SELECT n / 10, n % 10 FROM generate_series(1, 50) n"""
    )
    with pytest.raises(errors.CheckViolation):
        owner(BACKFILL)
    owner("ALTER TABLE items DROP CONSTRAINT snag")


def go_on_to_the_end(owner):
    assert 0 < seen(owner) < 50
    owner(BACKFILL)
    assert (touches(owner), seen(owner)) == ({1: 50}, 50)


def test_a_backfill_that_1_0_began_goes_on_after_the_update(server, sql):
    sql("CREATE DATABASE halfway")
    owner = Session(server, dbname="halfway")
    stop_halfway_in_1_0(server, owner)
    owner("ALTER EXTENSION tidegate UPDATE")
    go_on_to_the_end(owner)


def test_a_text_key_that_1_0_stored_resumes_beside_a_better_key_and_a_purge(server, sql):
    sql("CREATE DATABASE worded")
    owner = Session(server, dbname="worded")
    server.write(config(group='interval = "10ms"; max_batch = 7;'))
    owner(
        """CREATE EXTENSION tidegate VERSION '1.0'; SELECT tidegate.reload();
        CREATE TABLE items ("A b" text COLLATE "und-x-icu", c text DEFAULT '',
                            id int NOT NULL UNIQUE,
                            touched int DEFAULT 0, PRIMARY KEY ("A b", c) DEFERRABLE,
                            CONSTRAINT snag CHECK (touched = 0 OR id <> 25));
        INSERT INTO items ("A b", id) SELECT chr(65 + n % 2 * 32 + n / 2), n
        FROM generate_series(0, 49) n"""
    )
    with pytest.raises(errors.CheckViolation):
        owner(BACKFILL)
    owner("ALTER TABLE items DROP CONSTRAINT snag; ALTER EXTENSION tidegate UPDATE")
    with pytest.raises(errors.DuplicateObject, match="another kind"):
        owner("CALL tidegate.purge('fill', 'items', 'true')")
    go_on_to_the_end(owner)
    owner(PURGE)
    assert touches(owner) == {1: 33}


def test_a_backfill_goes_on_after_pg_upgrade(installed):
    old, new = Server(installed, "before"), Server(installed, "after")
    with contextlib.ExitStack() as stack:
        for each in (old, new):
            stack.callback(each.stop)
            each.create(fsync="off")
            each.write(config())
        old.start()
        stop_halfway_in_1_0(old, old.sql)
        old.sql("ALTER EXTENSION tidegate UPDATE")
        old.stop()
        new.run("pg_upgrade", "--no-sync", "-b", old.programs, "-d", old.data, "-D", new.data)
        new.start()
        go_on_to_the_end(new.sql)
        new.sql("TRUNCATE tidegate.backfills; DROP EXTENSION tidegate")
        assert new.sql("DROP SCHEMA tidegate; SELECT count(*) FROM pg_matviews") == 0


def test_a_dump_by_an_ordinary_role_restores_with_its_grants(server, sql):
    make_items(sql, 5)
    sql(BACKFILL)
    sql("CREATE ROLE dumper LOGIN IN ROLE pg_read_all_data")
    sql("CREATE DATABASE restored")
    server.run("pg_dump", "-U", "dumper", "-Fc", "-f", "dump", "postgres")
    server.run("pg_restore", "--exit-on-error", "--clean", "--if-exists", "-d", "restored", "dump")
    assert touches(Session(server, dbname="restored")) == {1: 5}
    assert Session(server, "migrator", "restored")("SELECT tidegate.pace('backfill')") > 0
    with pytest.raises(errors.InsufficientPrivilege):
        Session(server, "plain", "restored")("SELECT tidegate.pace('backfill')")


def test_text_crosses_encodings(server, sql):
    sql("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    latin = Session(server, dbname="latin")
    latin("CREATE EXTENSION tidegate; SELECT tidegate.pause('backfill', reason => 'café')")
    assert [status(each, "detail ->> 'reason'") for each in (sql, latin)] == ["café"] * 2
    sql("SELECT tidegate.pause('backfill', reason => '5 € café 日本')")
    assert status(latin, "detail ->> 'reason'") == "5 ? café ??"
