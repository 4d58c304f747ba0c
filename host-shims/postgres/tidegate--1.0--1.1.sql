\echo Use "ALTER EXTENSION tidegate UPDATE" to load this file. \quit

-- CREATE EXTENSION runs this after tidegate--1.0.sql, which is released and never changes.
-- Functions are replaced in place, so that their grants and the views that use them stay.

ALTER TYPE verdict ADD ATTRIBUTE replayed boolean, ADD ATTRIBUTE decided timestamptz;

CREATE FUNCTION to_verdict(answer jsonb) RETURNS verdict STABLE
RETURN jsonb_populate_record(NULL::verdict, answer || jsonb_build_object(
    'decided', to_timestamp((answer ->> 'decided')::float8 / 1000)));

-- Only a logical subscriber knows which tables it has copied, so its last report is kept here.
-- No publication takes an unlogged table.
CREATE UNLOGGED TABLE copies (
    slot name PRIMARY KEY,
    reported timestamptz NOT NULL,
    publications name[] NOT NULL,
    ready text[] NOT NULL
);
-- With no policy, so that not even pg_write_all_data can open a gate.
ALTER TABLE copies ENABLE ROW LEVEL SECURITY;

-- The tables that are published to a subscriber now, and that its report does not cover.
CREATE FUNCTION uncopied(report copies) RETURNS text[] STABLE
RETURN ARRAY(
    SELECT DISTINCT published
    FROM pg_publication_tables, format('%I.%I', schemaname, tablename) published
    WHERE pubname = ANY ((report).publications) AND published <> ALL ((report).ready)
      AND NOT EXISTS (SELECT FROM pg_partition_ancestors(published::regclass),
                                  pg_identify_object('pg_class'::regclass, relid, 0)
                      WHERE identity = ANY ((report).ready))
    ORDER BY 1);

CREATE FUNCTION report_copy(report jsonb) RETURNS text[]
SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    given tidegate.copies := jsonb_populate_record(NULL::tidegate.copies, report);
BEGIN
    IF NOT given IS NOT NULL OR cardinality(given.publications) = 0
       OR array_position(given.ready, NULL) IS NOT NULL THEN
        RAISE invalid_parameter_value
            USING MESSAGE = 'a report needs slot, reported, publications and ready';
    ELSIF NOT EXISTS (SELECT FROM pg_replication_slots
                      WHERE slot_name = given.slot AND database = current_database()) THEN
        RAISE undefined_object
            USING MESSAGE = format('this database has no logical slot "%s"', given.slot);
    ELSIF NOT given.publications <@ ARRAY(SELECT pubname FROM pg_publication) THEN
        RAISE undefined_object USING MESSAGE = format(
            'this database lacks one of the publications %s', given.publications);
    END IF;
    INSERT INTO tidegate.copies
    VALUES (given.slot, least(given.reported, clock_timestamp()), given.publications, given.ready)
    ON CONFLICT (slot) DO UPDATE
    SET reported = excluded.reported, publications = excluded.publications, ready = excluded.ready;
    RETURN tidegate.uncopied(given);
END $$;

-- When the copy of that WAL sender's standby was last known to be complete, or null. A physical one
-- always is. A report from before the sender connected may be of an earlier subscription.
CREATE FUNCTION copy_known_at(sender integer, connected timestamptz) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    subscribed name := (SELECT slot_name FROM pg_replication_slots
                        WHERE active_pid = sender AND database = current_database());
BEGIN
    IF EXISTS (SELECT FROM pg_stat_activity WHERE pid = sender AND datid IS NULL) THEN
        RETURN 'infinity';
    END IF;
    RETURN (SELECT reported FROM tidegate.copies report
            WHERE slot = subscribed AND reported >= connected AND tidegate.uncopied(report) = '{}');
END $$;

CREATE FUNCTION ask_gate(gate text, id text, standbys text[], need integer, probe boolean,
                         continues boolean) RETURNS verdict
SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    targets jsonb;
    unconfirmed text;
    outgoing jsonb;
    answer jsonb;
    verdict tidegate.verdict;
BEGIN
    IF coalesce(cardinality(standbys), 0) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'name at least one standby';
    END IF;
    PERFORM pg_stat_clear_snapshot();
    -- A standby with no row has no known position. Of several with one name, the worst counts.
    -- One that has replayed more than it was sent has another history, as an old primary may.
    SELECT jsonb_agg(jsonb_build_object(
               'id', standby, 'role', 'target', 'age', age, 'collections',
               jsonb_build_object('wal', jsonb_build_object('frontier', frontier)))),
           string_agg(standby, ', ') FILTER (WHERE NOT is_copied)
    INTO targets, unconfirmed
    FROM unnest(standbys) standby, LATERAL (
        SELECT CASE WHEN every(state IN ('catchup', 'streaming')
                               AND (replay_lsn <= sent_lsn) IS TRUE AND copied IS NOT NULL)
                    THEN min(replay_lsn) - '0/0' END,
               greatest(extract(epoch FROM clock_timestamp() - min(least(
                   reply_time, nullif(copied, 'infinity')))) * 1000, 0)::bigint,
               every(copied IS NOT NULL)
        FROM pg_stat_replication, tidegate.copy_known_at(pid, backend_start) copied
        WHERE application_name = standby) reading (frontier, age, is_copied);
    -- The primary is read last, so that a sound standby never seems to lead it.
    outgoing := jsonb_build_object(
        'id', '(primary)', 'role', 'outgoing', 'collections',
        jsonb_build_object('wal', jsonb_build_object('frontier', tidegate.flush_wal() - '0/0')));
    answer := tidegate.request(jsonb_build_object(
        'op', 'cutover', 'name', gate, 'id', id, 'probe', probe, 'continues', continues,
        'need', coalesce(need, cardinality(standbys)), 'replicas', outgoing || targets));
    verdict := tidegate.to_verdict(answer);
    IF answer -> 'confirmed' = 'false' THEN
        RAISE object_not_in_prerequisite_state USING HINT = 'Use a new id.', MESSAGE = format(
            'the cut-over "%s" committed %s, and its standbys are not ready now',
            id, coalesce('at ' || verdict.decided, 'earlier'));
    ELSIF verdict.verdict = 'hold' AND unconfirmed IS NOT NULL THEN
        verdict.why := format('%s; tidegate.report_copy has not shown a complete copy on %s',
                              verdict.why, unconfirmed);
    END IF;
    RETURN verdict;
END $$;

CREATE OR REPLACE FUNCTION cutover(gate text, id text, standbys text[], need integer DEFAULT NULL,
                                   probe boolean DEFAULT false)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN ask_gate(gate, id, standbys, need, probe, continues => false);

CREATE FUNCTION continue_cutover(gate text, id text, standbys text[], need integer DEFAULT NULL)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN ask_gate(gate, id, standbys, need, probe => false, continues => true);

CREATE OR REPLACE FUNCTION approve(gate text, id text, reason text DEFAULT NULL)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN to_verdict(request(
    jsonb_build_object('op', 'approve', 'name', gate, 'id', id, 'reason', reason)));

CREATE OR REPLACE FUNCTION abort(gate text, id text, reason text DEFAULT NULL)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN to_verdict(request(
    jsonb_build_object('op', 'abort', 'name', gate, 'id', id, 'reason', reason)));

CREATE OR REPLACE FUNCTION set_limit(monitor text, "limit" bigint, duration interval DEFAULT NULL,
                                     reason text DEFAULT NULL) RETURNS text
SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    answer jsonb := tidegate.request(jsonb_build_object(
        'op', 'set_limit', 'name', monitor, 'limit', "limit", 'reason', reason,
        'for', ceil(extract(epoch FROM duration) * 1000)::bigint));
BEGIN
    IF NOT (answer -> 'durable')::boolean THEN
        RAISE WARNING '%, this ends if the server or its tidegate worker restarts',
            coalesce('since ' || (answer ->> 'store_error'), 'with no state_dir');
    END IF;
    RETURN answer ->> 'why';
END $$;

CREATE OR REPLACE VIEW status AS
SELECT key AS monitor, "limit", action, why, governing, signal, busy, min_limit, max_limit, plugin,
       (forecast ->> 'remaining')::float8 AS remaining,
       -- A long pause pushes it past what a timestamp can hold.
       CASE WHEN finish < extract(epoch FROM date '10000-01-01') * 1000
            THEN to_timestamp(finish / 1000) END AS finish,
       (forecast ->> 'at_risk')::boolean AS at_risk, value AS detail, standby, standby_state
FROM jsonb_each(report('status') -> 'monitors'), jsonb_to_record(value) fields (
    "limit" bigint, action text, why text, governing text, signal float8, busy float8,
    min_limit bigint, max_limit bigint, plugin text, forecast jsonb, standby text,
    standby_state text), CAST(forecast ->> 'finish' AS float8) finish;

-- A function cannot let go of its snapshot, which holds up vacuum and CREATE INDEX CONCURRENTLY.
CREATE PROCEDURE next_batch(monitor text, done bigint, INOUT batch bigint DEFAULT NULL,
                            remaining bigint DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
    LOOP
        SET LOCAL tidegate.foreground = off;
        COMMIT AND CHAIN;
        batch := tidegate.pace(monitor, done, remaining, '1s');
        EXIT WHEN batch > 0;
        done := 0;
    END LOOP;
END $$;

-- The records move from a table to a materialized view, with a view in front. records.c says why.

LOCK backfills;
-- Under an older snapshot, this fails if a batch has committed since.
SELECT FROM backfills FOR UPDATE;

-- What uses the table or its row type is made again for the view, superusers' own views too.
-- Parsing another role's view could run its code with our rights, through a domain's check.
CREATE TEMPORARY TABLE remade AS
SELECT pg_get_functiondef(kept) AS statement
FROM unnest('{update_statement, check_backfill}'::regproc[]) kept
UNION
SELECT format('ALTER EXTENSION tidegate ADD VIEW %1$s; CREATE OR REPLACE VIEW %1$s %2$s AS %3$s
               ALTER EXTENSION tidegate DROP VIEW %1$s', class.oid::regclass,
              'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(class.oid))
FROM pg_depend JOIN pg_rewrite rule ON rule.oid = objid JOIN pg_class class ON class.oid = ev_class
WHERE (classid, refclassid, refobjid, relkind)
    = ('pg_rewrite'::regclass, 'pg_class'::regclass, 'backfills'::regclass, 'v')
  AND relowner IN (SELECT oid FROM pg_roles WHERE rolsuper);
DROP FUNCTION run_batch, begin_backfill, check_backfill, update_statement, key_range;
ALTER TABLE backfills RENAME TO old_backfills;

-- The library skips a REFRESH. Where it is not preloaded, one gets the rows that are there.
CREATE FUNCTION kept_progress() RETURNS SETOF record LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY TABLE tidegate.progress;
END $$;

CREATE MATERIALIZED VIEW progress USING heap AS SELECT * FROM kept_progress() AS (
    owner name, name text, target oid, key_columns text, assignments text, condition text,
    last_key text[], end_key text[], rows_expected bigint, rows_seen bigint, rows_changed bigint,
    started timestamptz, finished timestamptz);
CREATE UNIQUE INDEX progress_key ON progress (owner, name);
-- A role that cannot see the record must not start the same work over.
CREATE UNIQUE INDEX progress_target_key ON progress (target, name);

CREATE FUNCTION may_see(owner name) RETURNS boolean
STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_may_see';

CREATE VIEW backfills WITH (security_barrier) AS SELECT * FROM progress WHERE may_see(owner);
ALTER VIEW backfills ALTER owner SET DEFAULT current_user, ALTER started SET DEFAULT now(),
    ALTER rows_seen SET DEFAULT 0, ALTER rows_changed SET DEFAULT 0;

-- The newest record with that one's owner and name, locked, or null.
CREATE FUNCTION lock_record(job backfills) RETURNS backfills
STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_lock_record';

-- Inserts if `before` is null, deletes if `after` is, and else updates. False if it has gone.
CREATE FUNCTION write_record(before backfills, after backfills) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_write_record';

CREATE FUNCTION write_through() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN tidegate.write_record(OLD, NEW) THEN coalesce(NEW, OLD) END;
END $$;

CREATE TRIGGER write_through INSTEAD OF INSERT OR UPDATE OR DELETE ON backfills
FOR EACH ROW EXECUTE FUNCTION write_through();

DO $$
DECLARE
    statement text;
BEGIN
    PERFORM write_record(NULL, ROW(old.*)::backfills) FROM old_backfills old;
    FOR statement IN TABLE pg_temp.remade LOOP
        EXECUTE statement;
    END LOOP;
END $$;
DROP TABLE pg_temp.remade;

-- A batch's range of keys.

-- The condition for keys above one, which may be null, and up to another. `following` is the key
-- after that, if it is known. Literals let the planner see a short range.
CREATE FUNCTION key_range(target regclass, after text[], up_to text[], following text[])
RETURNS text STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_key_range';

CREATE FUNCTION key_literal(target regclass, column_number smallint, value text) RETURNS text
STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_key_literal';

-- Takes keys after the last one done, and queries them: they are the FROM clause between `before`
-- and `after`. The query's rows are arrays, and come back as one, which any session reads alike.
-- The planner judges a composite key by its first column, and might sort all that share it.
CREATE FUNCTION read_ahead(job backfills, skipped bigint, taken bigint, before text, after text)
RETURNS text[]
SET DateStyle = ISO SET IntervalStyle = iso_8601 SET extra_float_digits = 3
SET enable_sort = off SET enable_incremental_sort = off SET jit = off LANGUAGE plpgsql AS $$
DECLARE
    answer text[];
    part text[];
BEGIN
    IF job.end_key IS NOT NULL THEN
        FOR part IN EXECUTE before || pg_catalog.format(
            '(SELECT %1$s FROM %2$s %3$s ORDER BY %1$s OFFSET %4$s LIMIT %5$s) keys
             WHERE (%1$s) <= (%6$s)', job.key_columns, job.target::regclass,
            'WHERE (' || job.key_columns || ') > (' ||
                tidegate.key_literals(job.target, job.last_key) || ')',
            skipped, taken, tidegate.key_literals(job.target, job.end_key)) || after LOOP
            answer := answer || part;
        END LOOP;
    END IF;
    RETURN answer;
END $$;

-- The next keys of a partitioned table. Any partition may hold the next key, so all are searched,
-- but only once for many batches. Those then name `bounds`, which prunes the other partitions.
-- `keys` has each key's columns in turn.
CREATE TYPE stretch AS (keys text[], bounds text);

CREATE FUNCTION find_stretch(job backfills, size bigint) RETURNS stretch LANGUAGE plpgsql AS $$
DECLARE
    bounds text;
    answer text[];
BEGIN
    -- Two for each column that the table is partitioned by. Not every type has min and max.
    SELECT pg_catalog.string_agg(pg_catalog.format(
               '%L || tidegate.key_literal(%L, %L,
                                           (SELECT %I FROM ahead ORDER BY 1 %s LIMIT 1)::text)',
               pg_catalog.quote_ident(attname) || relation, job.target, attnum, attname, direction),
               $and$ || ' AND ' || $and$)
    INTO bounds
    FROM pg_catalog.pg_attribute,
         (VALUES (' >= ', 'ASC'), (' <= ', 'DESC')) ends (relation, direction)
    WHERE attrelid = job.target AND attname IN (
        SELECT attname FROM pg_catalog.pg_partition_tree(job.target),
                            pg_catalog.pg_partitioned_table, pg_catalog.pg_attribute
        WHERE NOT isleaf AND partrelid = relid AND attrelid = relid AND attnum = ANY (partattrs));
    answer := tidegate.read_ahead(
        job, 0, least(32 * size, size + 20000), 'WITH ahead AS (SELECT * FROM ',
        pg_catalog.format(
            ') SELECT (%s) || ARRAY(SELECT pg_catalog.unnest(ARRAY[%s])
                                    FROM (TABLE ahead ORDER BY %s) sorted)',
            bounds, tidegate.key_names(job.target, '::text'), job.key_columns));
    RETURN (answer[2:], answer[1]);
END $$;

-- The backfill.

-- Records a new backfill, or checks that the one with this name is the same.
CREATE FUNCTION begin_backfill(name text, target regclass, assignments text, condition text)
RETURNS backfills LANGUAGE plpgsql AS $$
DECLARE
    wanted tidegate.backfills := ROW(
        current_user, name, target, tidegate.key_names(target), assignments, condition,
        NULL, NULL, 0, 0, 0, pg_catalog.now(), NULL);
    job tidegate.backfills;
    plan json;
BEGIN
    PERFORM tidegate.check_backfill(wanted);
    job := tidegate.lock_record(wanted);
    IF job IS NULL THEN
        EXECUTE pg_catalog.format('EXPLAIN (FORMAT JSON) SELECT FROM %s', target) INTO plan;
        wanted.rows_expected := (plan #>> '{0,Plan,Plan Rows}')::numeric;
        wanted.end_key := tidegate.find_key(target, 'true', 'DESC', 0);
        BEGIN
            PERFORM tidegate.write_record(NULL, wanted);
        EXCEPTION WHEN unique_violation THEN
            NULL;
        END;
        job := tidegate.lock_record(wanted);
    END IF;
    IF job IS NULL THEN
        RAISE duplicate_object USING
            HINT = 'Call it as that role, or have a superuser change tidegate.backfills.owner.',
            MESSAGE = pg_catalog.format('another role began the backfill "%s" of %s', name, target);
    ELSIF NOT tidegate.is_same_work(job, wanted) THEN
        RAISE duplicate_object USING
            HINT = 'Choose another name, or delete its row from tidegate.backfills.',
            MESSAGE = pg_catalog.format(
                'the backfill "%s" began with another table, key, assignments or condition', name);
    END IF;
    RETURN job;
END $$;

CREATE FUNCTION is_same_work(one backfills, other backfills) RETURNS boolean IMMUTABLE
RETURN (((one).target, (one).key_columns, (one).assignments, (one).condition)
      = ((other).target, (other).key_columns, (other).assignments, (other).condition)) IS TRUE;

-- Does one batch and records it, in one transaction. Its lock makes two callers take turns.
CREATE FUNCTION run_batch(INOUT job backfills, INOUT size bigint, INOUT stretch stretch,
                          is_partitioned boolean) LANGUAGE plpgsql AS $$
DECLARE
    stored tidegate.backfills := tidegate.lock_record(job);
    width integer := pg_catalog.cardinality(job.end_key);
    ends text[];
    batch_end text[];
    keys text;
    changed bigint;
    is_last boolean := false;
BEGIN
    -- The statement is built from columns that must still be the ones that were checked.
    IF NOT tidegate.is_same_work(stored, job) THEN
        RAISE undefined_object USING MESSAGE = 'the backfill''s row has left tidegate.backfills';
    ELSIF stored.last_key IS DISTINCT FROM job.last_key THEN
        stretch := NULL;
    END IF;
    job := stored;
    IF job.finished IS NOT NULL THEN
        size := 0;
        RETURN;
    ELSIF tidegate.key_names(job.target) IS DISTINCT FROM job.key_columns THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = pg_catalog.format(
            'the primary key that the backfill "%s" walks along has gone', job.name);
    END IF;
    -- Where a first column's value ends, the planner may take a few rows for much of the table.
    IF width > 1 THEN
        SET LOCAL enable_seqscan = off;
        SET LOCAL jit = off;
    END IF;
    -- A huge batch dwarfs the cost of the partitions, and its keys would fill memory.
    IF is_partitioned AND size <= 100000
       AND coalesce(pg_catalog.cardinality(stretch.keys), 0) < size * width THEN
        stretch := tidegate.find_stretch(job, size);
    END IF;

    LOOP
        -- The batch's last key, and then the next.
        IF pg_catalog.cardinality(stretch.keys) >= size * width THEN
            ends := stretch.keys[(size - 1) * width + 1:(size + 1) * width];
        ELSE
            stretch := NULL;
            ends := tidegate.read_ahead(
                job, size - 1, 2,
                'SELECT ARRAY[' || tidegate.key_names(job.target, '::text') || '] FROM ', '');
        END IF;
        batch_end := ends[:width];
        is_last := batch_end IS NULL;
        batch_end := coalesce(batch_end, job.end_key);
        keys := tidegate.key_range(job.target, job.last_key, batch_end,
                                   nullif(ends[width + 1:], '{}'))
                || coalesce(' AND ' || stretch.bounds, '');
        IF is_last THEN
            EXECUTE pg_catalog.format('SELECT count(*) FROM %s WHERE %s',
                                      job.target::regclass, keys) INTO size;
        END IF;
        changed := tidegate.update_or_give_way(tidegate.update_statement(job, keys), size);
        EXIT WHEN changed IS NOT NULL;
        size := greatest(size / 8, 1);
    END LOOP;

    IF stretch.keys IS NOT NULL THEN
        stretch.keys := stretch.keys[size * width + 1:];
    END IF;
    job.last_key := batch_end;
    job.rows_seen := job.rows_seen + size;
    job.rows_changed := job.rows_changed + changed;
    IF is_last THEN
        job.finished := pg_catalog.clock_timestamp();
    ELSE
        -- Row locks need not wait for the disk: a crash loses a batch and its record together.
        SET LOCAL synchronous_commit = off;
    END IF;
    IF NOT tidegate.write_record(stored, job) THEN
        RAISE undefined_object USING MESSAGE = 'the batch removed its own record';
    END IF;
END $$;

CREATE OR REPLACE PROCEDURE backfill(name text, target regclass, assignments text,
                                     condition text DEFAULT 'true', monitor text DEFAULT 'backfill')
LANGUAGE plpgsql AS $$
DECLARE
    is_partitioned boolean := (SELECT relkind = 'p' FROM pg_catalog.pg_class WHERE oid = target);
    job tidegate.backfills;
    stretch tidegate.stretch;
    batch record;
    size bigint;
    done bigint := 0;
BEGIN
    PERFORM tidegate.pace(monitor, timeout => '0');
    COMMIT;
    -- At a stricter level, any write to one of a batch's rows would end the job.
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    job := tidegate.begin_backfill(name, target, assignments, condition);
    IF job.finished IS NOT NULL THEN
        RAISE NOTICE 'the backfill "%" has already finished', name;
        RETURN;
    END IF;
    WHILE job.finished IS NULL LOOP
        -- As next_batch, without the cost of a call.
        COMMIT AND CHAIN;
        size := tidegate.pace(monitor, done, greatest(job.rows_expected - job.rows_seen, 1), '1s');
        done := 0;
        CONTINUE WHEN size = 0;
        batch := tidegate.run_batch(job, size, stretch, is_partitioned);
        job := batch.job;
        stretch := batch.stretch;
        done := batch.size;
    END LOOP;
    COMMIT;
    PERFORM tidegate.pace(monitor, done, 0, '0');
END $$;

-- Rights. What is new starts with none, whatever ALTER DEFAULT PRIVILEGES gave it.
DO $$
DECLARE
    granted constant text := 'to_verdict, uncopied, report_copy, copy_known_at, ask_gate,
                              continue_cutover, kept_progress, write_through';
    open constant text := 'next_batch, may_see, lock_record, write_record, key_range, key_literal,
                           read_ahead, find_stretch, update_statement,
                           check_backfill, begin_backfill, is_same_work, run_batch';
    role text;
BEGIN
    FOR role IN SELECT grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl)
                WHERE grantee NOT IN (0, defaclrole) AND pg_get_userbyid(defaclrole) = current_user
                UNION SELECT 'PUBLIC' LOOP
        EXECUTE format('REVOKE ALL ON ROUTINE %1$s, %2$s FROM %3$s;
                        REVOKE ALL ON copies, progress, backfills FROM %3$s', granted, open, role);
    END LOOP;
    EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO PUBLIC', open);
END $$;
GRANT USAGE ON TYPE stretch, backfills TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON backfills TO PUBLIC;

-- The view takes the table's grants in place of those defaults.
DO $$
DECLARE
    defaults constant aclitem[] := (SELECT relacl FROM pg_class WHERE oid = 'backfills'::regclass);
    role text;
    privilege text;
    is_grantable boolean;
BEGIN
    REVOKE ALL ON backfills FROM PUBLIC;
    FOR role, privilege, is_grantable IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, privilege_type,
               given.is_grantable
        FROM pg_class, aclexplode(relacl) given WHERE oid = 'old_backfills'::regclass LOOP
        EXECUTE format('GRANT %s ON backfills TO %s %s', privilege, role,
                       CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END);
    END LOOP;
    -- The server takes whatever this script grants for the extension's defaults. pg_dump leaves
    -- those out, and from version 17 a role that they name cannot be dropped.
    UPDATE pg_init_privs SET initprivs = defaults
    WHERE (classoid, objoid) = ('pg_class'::regclass, 'backfills'::regclass);
    DELETE FROM pg_shdepend
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND (classid, objid, deptype) = ('pg_class'::regclass, 'backfills'::regclass, 'i')
      AND refobjid NOT IN (SELECT grantee FROM aclexplode(defaults));
END $$;

DO $$
DECLARE
    dependents text;
BEGIN
    DROP TABLE old_backfills;
EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS dependents = PG_EXCEPTION_DETAIL;
    RAISE dependent_objects_still_exist USING
        MESSAGE = 'tidegate.backfills becomes a view, and other objects depend on the table',
        DETAIL = replace(dependents, 'old_backfills', 'tidegate.backfills'),
        HINT = 'Drop them, update, and create them again.';
END $$;
