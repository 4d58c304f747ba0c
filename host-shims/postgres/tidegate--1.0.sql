\echo Use "CREATE EXTENSION tidegate" to load this file. \quit

-- Whoever owns the schema could replace what the functions below call as a superuser.
DO $$ BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles JOIN pg_namespace ON nspowner = pg_roles.oid
            WHERE nspname = 'tidegate') THEN
        RAISE 'the schema "tidegate" must belong to a superuser';
    END IF;
END $$;

-- Requests. Each wrapper runs as its owner, so that it can be granted alone.

CREATE FUNCTION exchange(request text) RETURNS text
STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_exchange';

CREATE FUNCTION request(request jsonb) RETURNS jsonb
STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    answer jsonb := tidegate.exchange(request::text);
BEGIN
    IF answer ? 'error' THEN
        RAISE USING MESSAGE = answer #>> '{error,message}',
            ERRCODE = CASE answer #>> '{error,code}'
                WHEN 'bad_request' THEN 'invalid_parameter_value'
                WHEN 'not_found' THEN 'undefined_object'
                WHEN 'conflict' THEN 'object_not_in_prerequisite_state'
                WHEN 'too_large' THEN 'program_limit_exceeded'
                WHEN 'busy' THEN 'object_in_use'
                WHEN 'bad_config' THEN 'config_file_error'
                ELSE 'system_error' END;
    END IF;
    RETURN answer;
END $$;

CREATE FUNCTION report(op text, name text DEFAULT NULL) RETURNS jsonb
SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
BEGIN
    IF op IN ('status', 'history', 'metrics', 'audit') THEN
        RETURN tidegate.request(jsonb_build_object('op', op, 'name', name));
    END IF;
    RAISE invalid_parameter_value USING MESSAGE = 'op must be status, history, metrics or audit';
END $$;

-- Operators' controls.

CREATE FUNCTION set_limit(monitor text, "limit" bigint, duration interval DEFAULT NULL,
                          reason text DEFAULT NULL) RETURNS text
SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    answer jsonb := tidegate.request(jsonb_build_object(
        'op', 'set_limit', 'name', monitor, 'limit', "limit", 'reason', reason,
        'for', ceil(extract(epoch FROM duration) * 1000)::bigint));
BEGIN
    IF NOT (answer -> 'durable')::boolean THEN
        RAISE WARNING 'with no state_dir, this ends if the server or its tidegate worker restarts';
    END IF;
    RETURN answer ->> 'why';
END $$;

CREATE FUNCTION pause(monitor text, duration interval DEFAULT NULL, reason text DEFAULT NULL)
RETURNS text SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN set_limit(monitor, 0, duration, reason);

CREATE FUNCTION resume(monitor text, reason text DEFAULT NULL)
RETURNS text SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN request(jsonb_build_object('op', 'resume', 'name', monitor, 'reason', reason)) ->> 'why';

CREATE FUNCTION reload() RETURNS bigint SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (request('{"op": "reload"}') -> 'generation')::bigint;

-- The cut-over gate.

CREATE TYPE verdict AS (verdict text, reason text, forced boolean, lag bigint, why text);

CREATE FUNCTION flush_wal() RETURNS pg_lsn
LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_flush_wal';

CREATE FUNCTION cutover(gate text, id text, standbys text[], need integer DEFAULT NULL,
                        probe boolean DEFAULT false) RETURNS verdict
SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    outgoing jsonb := jsonb_build_object(
        'id', '(primary)', 'role', 'outgoing', 'collections',
        jsonb_build_object('wal', jsonb_build_object('frontier', tidegate.flush_wal() - '0/0')));
    targets jsonb;
BEGIN
    IF coalesce(cardinality(standbys), 0) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'name at least one standby';
    END IF;
    PERFORM pg_stat_clear_snapshot();
    -- A standby with no row has no known position. Of several with one name, the worst counts.
    -- One that has replayed more than it was sent has another history, as an old primary may.
    SELECT jsonb_agg(jsonb_build_object(
               'id', standby, 'role', 'target', 'age', age, 'collections',
               jsonb_build_object('wal', jsonb_build_object('frontier', frontier))))
    INTO targets
    FROM unnest(standbys) standby, LATERAL (
        SELECT CASE WHEN every(state IN ('catchup', 'streaming')
                               AND (replay_lsn <= sent_lsn) IS TRUE)
                    THEN min(replay_lsn) - '0/0' END,
               greatest(extract(epoch FROM clock_timestamp() - min(reply_time)) * 1000, 0)::bigint
        FROM pg_stat_replication WHERE application_name = standby) reading (frontier, age);
    RETURN jsonb_populate_record(NULL::tidegate.verdict, tidegate.request(jsonb_build_object(
        'op', 'cutover', 'name', gate, 'id', id, 'probe', probe,
        'need', coalesce(need, cardinality(standbys)), 'replicas', outgoing || targets)));
END $$;

CREATE FUNCTION approve(gate text, id text, reason text DEFAULT NULL)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN jsonb_populate_record(NULL::verdict, request(
    jsonb_build_object('op', 'approve', 'name', gate, 'id', id, 'reason', reason)));

CREATE FUNCTION abort(gate text, id text, reason text DEFAULT NULL)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN jsonb_populate_record(NULL::verdict, request(
    jsonb_build_object('op', 'abort', 'name', gate, 'id', id, 'reason', reason)));

-- Views.

CREATE VIEW config AS
SELECT config.* FROM jsonb_to_record(report('status'))
    config (generation bigint, plugin text, version text, failed_reloads bigint, reload_error text);

CREATE VIEW status AS
SELECT key AS monitor, "limit", action, why, governing, signal, busy, min_limit, max_limit, plugin,
       (forecast ->> 'remaining')::float8 AS remaining,
       CASE WHEN finish < extract(epoch FROM date '10000-01-01') * 1000
            THEN to_timestamp(finish / 1000) END AS finish,
       (forecast ->> 'at_risk')::boolean AS at_risk, value AS detail
FROM jsonb_each(report('status') -> 'monitors'), jsonb_to_record(value) fields (
    "limit" bigint, action text, why text, governing text, signal float8, busy float8,
    min_limit bigint, max_limit bigint, plugin text, forecast jsonb),
     -- A long pause pushes it past what a timestamp can hold.
     CAST(forecast ->> 'finish' AS float8) finish;

CREATE VIEW history AS
SELECT monitor, to_timestamp(now / 1000) AS at, event, "limit", action, signal,
       (signals ->> 'standby_lag')::float8 AS standby_lag, used, demand, remaining, reason
FROM jsonb_object_keys(report('status') -> 'monitors') monitor,
     jsonb_to_recordset(report('history', monitor) -> 'entries') entry (
         now float8, event text, "limit" bigint, action text, signal float8, signals jsonb,
         used float8, demand float8, remaining float8, reason text);

CREATE VIEW cutovers AS
SELECT key AS gate, id, to_timestamp(started / 1000) AS started, approved, verdict, reason, lag, why
FROM jsonb_each(report('status') -> 'gates'), jsonb_to_recordset(value -> 'open') entry (
    id text, started float8, approved boolean, verdict text, reason text, lag bigint, why text);

CREATE VIEW audit AS
SELECT key AS gate, to_timestamp(now / 1000) AS at, id, event, why
FROM jsonb_each(report('status') -> 'gates'),
     jsonb_to_recordset(CASE value ->> 'kind' WHEN 'cutover' THEN report('audit', key) -> 'entries'
                        END) entry (now float8, id text, event text, why text);

CREATE FUNCTION metrics_text() RETURNS text RETURN report('metrics') ->> 'text';

-- A label's value is escaped as a JSON string is.
CREATE VIEW metrics AS
SELECT sample[1] AS name,
       (SELECT coalesce(jsonb_object_agg(label[1], label[2]::jsonb), '{}')
        FROM regexp_matches(sample[2], $$(\w+)=("(?:[^"\\]|\\.)*")$$, 'g') label) AS labels,
       sample[3]::float8 AS value
FROM regexp_matches(metrics_text(), $$^(\w+)(\{.*\})? (\S+)$$ || '$', 'gn') sample;

-- Pacing.

CREATE FUNCTION pace(monitor text, done bigint DEFAULT 0, remaining bigint DEFAULT NULL,
                     timeout interval DEFAULT NULL) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_pace';

-- The backfill. It runs with its caller's rights, and each role sees its own progress.

CREATE TABLE backfills (
    owner name NOT NULL DEFAULT current_user,
    name text NOT NULL,
    target oid NOT NULL,
    key_columns text NOT NULL,
    assignments text NOT NULL,
    condition text NOT NULL,
    last_key text[],
    end_key text[],
    rows_expected bigint NOT NULL,
    rows_seen bigint NOT NULL DEFAULT 0,
    rows_changed bigint NOT NULL DEFAULT 0,
    started timestamptz NOT NULL DEFAULT now(),
    finished timestamptz,
    PRIMARY KEY (owner, name),
    -- A role that cannot see the record must not start the same work over.
    UNIQUE (target, name)
);
ALTER TABLE backfills ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON backfills USING (owner = current_user)
WITH CHECK (owner = current_user AND has_any_column_privilege(target, 'UPDATE'));

-- The primary key's columns, each followed by a suffix, or null if there is none. Commas join them.
CREATE FUNCTION key_names(target regclass, suffix text DEFAULT '') RETURNS text
STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_key_names';

CREATE FUNCTION key_literals(target regclass, key text[]) RETURNS text
STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_key_literals';

-- The schema of a key's operator that is off the search path, or null. Without its operators a
-- key such as citext is sorted in one order and compared in another, and rows would be missed.
CREATE FUNCTION hidden_operators(target regclass) RETURNS regnamespace STABLE
RETURN (SELECT oprnamespace FROM pg_index, pg_opclass class, pg_amop, pg_operator operator
        WHERE indrelid = target AND indisprimary AND class.oid = ANY (indclass::oid[])
          AND (amopfamily, amoplefttype, amoprighttype) = (opcfamily, opcintype, opcintype)
          AND operator.oid = amopopr AND NOT pg_operator_is_visible(amopopr) LIMIT 1);

-- The condition for keys above the last one done and up to another. Literals let the planner see
-- a short range.
CREATE FUNCTION key_range(job backfills, up_to text[]) RETURNS text
STABLE SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
BEGIN
    IF up_to IS NULL THEN
        RETURN 'false';
    END IF;
    RETURN concat('(' || job.key_columns || ') > (' ||
                  tidegate.key_literals(job.target, job.last_key) || ') AND ',
                  '(', job.key_columns, ') <= (', tidegate.key_literals(job.target, up_to), ')');
END $$;

-- A key as text that any session reads alike, or null if there are too few rows.
CREATE FUNCTION find_key(target regclass, condition text, direction text, skipped bigint)
RETURNS text[] SET DateStyle = ISO SET IntervalStyle = iso_8601 SET extra_float_digits = 3
LANGUAGE plpgsql AS $$
DECLARE
    found_key text[];
BEGIN
    EXECUTE pg_catalog.format(
        'SELECT ARRAY[%s] FROM (SELECT %s FROM %s WHERE %s ORDER BY %s OFFSET %s LIMIT 1) found',
        tidegate.key_names(target, '::text'), tidegate.key_names(target), target,
        condition, tidegate.key_names(target, ' ' || direction), skipped) INTO found_key;
    RETURN found_key;
END $$;

CREATE FUNCTION update_statement(job backfills, key_range text) RETURNS text STABLE
-- The line ends close any comment in the caller's text.
RETURN format(E'UPDATE %s SET %s\nWHERE %s AND (%s\n)',
              job.target::regclass, job.assignments, key_range, job.condition);

-- Raises what is wrong with a backfill before it has used up a name or changed a row.
CREATE FUNCTION check_backfill(job backfills) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    target regclass := job.target;
    hidden regnamespace := tidegate.hidden_operators(target);
BEGIN
    IF pg_catalog.num_nulls(job.name, target, job.assignments, job.condition) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'a backfill''s arguments must not be null';
    ELSIF job.key_columns IS NULL THEN
        RAISE object_not_in_prerequisite_state
            USING MESSAGE = pg_catalog.format('%s has no primary key to walk along', target);
    ELSIF hidden IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = pg_catalog.format(
            'the key of %s needs the operators in the schema %s; add it to search_path',
            target, hidden);
    END IF;
    EXECUTE 'EXPLAIN ' || tidegate.update_statement(job, 'false');

    -- The server refuses two assignments to one column, and does so before it checks rights.
    job.assignments := tidegate.key_names(target, ' = DEFAULT') || ', ' || job.assignments;
    BEGIN
        EXECUTE 'EXPLAIN ' || tidegate.update_statement(job, 'false');
    EXCEPTION
        WHEN syntax_error THEN
            RAISE invalid_parameter_value USING MESSAGE = pg_catalog.format(
                'a backfill must not change the key that it walks along (%s)', job.key_columns);
        WHEN insufficient_privilege THEN
            NULL;
    END;
END $$;

-- Records a new backfill, or checks that the one with this name is the same.
CREATE FUNCTION begin_backfill(name text, target regclass, assignments text, condition text)
RETURNS backfills LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    key_columns text := tidegate.key_names(target);
    job tidegate.backfills;
    plan json;
BEGIN
    SELECT name, target, key_columns, assignments, condition
    INTO job.name, job.target, job.key_columns, job.assignments, job.condition;
    PERFORM tidegate.check_backfill(job);
    EXECUTE pg_catalog.format('EXPLAIN (FORMAT JSON) SELECT FROM %s', target) INTO plan;
    INSERT INTO tidegate.backfills
        (name, target, key_columns, assignments, condition, end_key, rows_expected)
    VALUES (name, target, key_columns, assignments, condition,
            tidegate.find_key(target, 'true', 'DESC', 0), (plan #>> '{0,Plan,Plan Rows}')::numeric)
    ON CONFLICT DO NOTHING;

    SELECT * INTO job FROM tidegate.backfills b WHERE b.owner = current_user AND b.name = name;
    IF NOT FOUND THEN
        RAISE duplicate_object USING
            MESSAGE = pg_catalog.format('another role began the backfill "%s" of %s', name, target),
            HINT = 'Call it as that role, or have a superuser change tidegate.backfills.owner.';
    ELSIF (job.target, job.key_columns, job.assignments, job.condition)
        <> (target::oid, key_columns, assignments, condition) THEN
        RAISE duplicate_object USING
            MESSAGE = pg_catalog.format(
                'the backfill "%s" began with another table, key, assignments or condition', name),
            HINT = 'Choose another name, or delete its row from tidegate.backfills.';
    END IF;
    RETURN job;
END $$;

-- Gives the rows changed, or null if it gave way. A batch that waited long for one row would block
-- others on the rows that it has, and a deadlock could then fail their transaction.
CREATE FUNCTION update_or_give_way(statement text, size bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    callers_timeout text := pg_catalog.current_setting('lock_timeout');
    changed bigint;
BEGIN
    IF size > 1 THEN
        SET LOCAL lock_timeout = '50ms';
    END IF;
    EXECUTE statement;
    GET DIAGNOSTICS changed = ROW_COUNT;
    PERFORM pg_catalog.set_config('lock_timeout', callers_timeout, true);
    RETURN changed;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    IF size <= 1 THEN
        RAISE;
    END IF;
    RETURN NULL;
END $$;

-- Does one batch and records it, in one transaction. The row lock makes two callers take turns.
CREATE FUNCTION run_batch(INOUT job backfills, INOUT size bigint) LANGUAGE plpgsql AS $$
DECLARE
    rest text;
    batch_end text[];
    changed bigint;
    is_last boolean;
BEGIN
    -- The statement is built from columns that must still be the ones that were checked.
    SELECT * INTO job FROM tidegate.backfills b
    WHERE (b.owner, b.name, b.target, b.key_columns, b.assignments, b.condition)
        = (job.owner, job.name, job.target, job.key_columns, job.assignments, job.condition)
    FOR UPDATE;
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = 'the backfill''s row has left tidegate.backfills';
    ELSIF job.finished IS NOT NULL THEN
        size := 0;
        RETURN;
    ELSIF tidegate.key_names(job.target) IS DISTINCT FROM job.key_columns THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = pg_catalog.format(
            'the primary key that the backfill "%s" walks along has gone', job.name);
    END IF;

    rest := tidegate.key_range(job, job.end_key);
    LOOP
        batch_end := tidegate.find_key(job.target, rest, 'ASC', size - 1);
        is_last := batch_end IS NULL;
        IF is_last THEN
            EXECUTE pg_catalog.format('SELECT count(*) FROM %s WHERE %s',
                                      job.target::regclass, rest) INTO size;
        END IF;
        changed := tidegate.update_or_give_way(tidegate.update_statement(
            job, tidegate.key_range(job, coalesce(batch_end, job.end_key))), size);
        EXIT WHEN changed IS NOT NULL;
        size := greatest(size / 8, 1);
    END LOOP;

    UPDATE tidegate.backfills b
    SET last_key = coalesce(batch_end, b.end_key), rows_seen = b.rows_seen + size,
        rows_changed = b.rows_changed + changed,
        finished = CASE WHEN is_last THEN pg_catalog.clock_timestamp() END
    WHERE b.owner = job.owner AND b.name = job.name RETURNING * INTO job;
    -- Row locks need not wait for the disk: a crash loses a batch and its record together.
    IF NOT is_last THEN
        SET LOCAL synchronous_commit = off;
    END IF;
END $$;

CREATE PROCEDURE backfill(name text, target regclass, assignments text,
                          condition text DEFAULT 'true', monitor text DEFAULT 'backfill')
LANGUAGE plpgsql AS $$
DECLARE
    job tidegate.backfills;
    batch record;
    size bigint;
    done bigint := 0;
BEGIN
    SET LOCAL tidegate.foreground = off;
    COMMIT;
    -- At a stricter level, any write to one of a batch's rows would end the job.
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL tidegate.foreground = off;
    PERFORM tidegate.pace(monitor, timeout => '0');
    job := tidegate.begin_backfill(name, target, assignments, condition);
    IF job.finished IS NOT NULL THEN
        RAISE NOTICE 'the backfill "%" has already finished', name;
        RETURN;
    END IF;
    WHILE job.finished IS NULL LOOP
        COMMIT AND CHAIN;
        SET LOCAL tidegate.foreground = off;
        -- The timeout renews the snapshot, so that a long pause does not hold vacuum back.
        size := tidegate.pace(monitor, done, greatest(job.rows_expected - job.rows_seen, 1), '1s');
        done := 0;
        CONTINUE WHEN size = 0;
        batch := tidegate.run_batch(job, size);
        job := batch.job;
        done := batch.size;
    END LOOP;
    COMMIT;
    SET LOCAL tidegate.foreground = off;
    PERFORM tidegate.pace(monitor, done, 0, '0');
END $$;

-- Rights. What reaches the worker or a budget must be granted; the rest runs as its caller.

-- ALTER DEFAULT PRIVILEGES is meant for the application's objects, so undo what it gave these.
DO $$
DECLARE
    grantee regrole;
BEGIN
    FOR grantee IN SELECT DISTINCT given.grantee FROM pg_default_acl, aclexplode(defaclacl) given
                   WHERE given.grantee NOT IN (0, defaclrole)
                     AND pg_get_userbyid(defaclrole) = current_user LOOP
        EXECUTE format('REVOKE ALL ON ALL ROUTINES IN SCHEMA tidegate FROM %1$s;
                        REVOKE ALL ON ALL TABLES IN SCHEMA tidegate FROM %1$s;
                        REVOKE ALL ON SCHEMA tidegate FROM %1$s', grantee);
    END LOOP;
END $$;
REVOKE ALL ON SCHEMA tidegate FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA tidegate FROM PUBLIC;
GRANT EXECUTE ON ALL ROUTINES IN SCHEMA tidegate TO PUBLIC;

REVOKE ALL ON FUNCTION exchange, request, report, set_limit, pause, resume, reload, flush_wal,
    cutover, approve, abort, pace FROM PUBLIC;
GRANT USAGE ON SCHEMA tidegate TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON backfills TO PUBLIC;
GRANT EXECUTE ON FUNCTION report TO pg_monitor;
GRANT SELECT ON config, status, history, cutovers, audit, metrics TO pg_monitor;
