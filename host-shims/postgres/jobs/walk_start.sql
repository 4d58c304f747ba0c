-- Starting or resuming a job: its statement, its checks and its record.
-- A purge is a job whose `assignments` are null.

CREATE FUNCTION kind_of(job backfills) RETURNS text IMMUTABLE
RETURN CASE WHEN (job).assignments IS NULL THEN 'purge' ELSE 'backfill' END;

-- What makes one job differ from another, or null.
CREATE FUNCTION job_difference(one backfills, other backfills) RETURNS text IMMUTABLE
RETURN CASE WHEN kind_of(one) <> kind_of(other) THEN 'kind of statement'
            WHEN (one).target IS DISTINCT FROM (other).target THEN 'table'
            WHEN (one).condition IS DISTINCT FROM (other).condition THEN 'condition'
            WHEN (one).assignments <> (other).assignments THEN 'list of assignments' END;

-- The planner can neither see into this nor take it apart. Here and below, the line ends close any
-- comment in the caller's text.
CREATE FUNCTION opaque(condition text) RETURNS text IMMUTABLE
RETURN 'CASE WHEN ' || condition || E'\nTHEN true END';

-- Errs toward true, which only leaves more to the planner.
CREATE FUNCTION may_join(job backfills) RETURNS boolean IMMUTABLE
RETURN ((job).condition ~* '\m(select|table)\M' OR (job).assignments ~* '\mfrom\M') IS TRUE;

-- If the planner took the condition for rare, it would search an index on it across the whole table
-- in every batch. So it sees the condition only where that may join another table.
CREATE FUNCTION batch_statement(job backfills, key_range text) RETURNS text STABLE
RETURN CASE kind_of(job)
           WHEN 'purge' THEN format('DELETE FROM %s', (job).target::regclass)
           ELSE format('UPDATE %s SET %s', (job).target::regclass, (job).assignments) END
    || format(E'\nWHERE %s AND (%s\n)', key_range,
              CASE WHEN may_join(job) THEN (job).condition ELSE opaque((job).condition) END);

-- Raises what is wrong with the caller's SQL, or with their rights.
CREATE FUNCTION check_statement(job backfills) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    enclosed tidegate.backfills := job;
BEGIN
    -- A condition such as `a) OR (b` would reach beyond its batch. Enclosed, it does not parse.
    enclosed.condition := tidegate.opaque(job.condition);
    EXECUTE 'EXPLAIN ' || tidegate.batch_statement(enclosed, 'false');
END $$;

-- How many times a query with this condition reads the table, or its partitions and children.
CREATE FUNCTION count_scans(target regclass, condition text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE pg_catalog.format('EXPLAIN (VERBOSE, FORMAT JSON) SELECT FROM %s WHERE %s',
                              target, tidegate.opaque(condition)) INTO plan;
    RETURN (
        WITH RECURSIVE family(id) AS (
            SELECT target::oid
            UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = id)
        SELECT pg_catalog.count(*)
        FROM pg_catalog.jsonb_path_query(plan::jsonb, 'strict $.** ? (exists (@.Schema))') node
        JOIN pg_catalog.pg_namespace space ON nspname = node ->> 'Schema'
        JOIN pg_catalog.pg_class member
          ON relnamespace = space.oid AND relname = node ->> 'Relation Name'
        WHERE member.oid IN (SELECT id FROM family));
END $$;

-- Each batch evaluates the condition on the rows that are left. So one such as
-- `id < (SELECT min(id) FROM t) + 1000` would go on matching until the table was empty.
CREATE FUNCTION refuse_moving_condition(job backfills) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF tidegate.count_scans(job.target, job.condition) > tidegate.count_scans(job.target, 'true')
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a purge''s condition must not read the table that it deletes from',
            DETAIL = 'Each batch would change what the condition matches.',
            HINT = 'Pass the cutoff as a constant, or first save the keys in another table.';
    END IF;
END $$;

CREATE FUNCTION changes_key(job backfills, key text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF tidegate.kind_of(job) = 'backfill' THEN
        -- The server refuses two assignments to one column, and does so before it checks rights.
        job.assignments := tidegate.key_assignments(job.target, key) || ', ' || job.assignments;
        PERFORM tidegate.check_statement(job);
    END IF;
    RETURN false;
EXCEPTION
    WHEN syntax_error THEN
        RETURN true;
    WHEN insufficient_privilege THEN
        RETURN false;
END $$;

-- Checks the job, and gives the first of those keys that it leaves alone.
CREATE FUNCTION choose_key(job backfills, keys text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    key text;
BEGIN
    PERFORM tidegate.check_statement(job);
    IF tidegate.kind_of(job) = 'purge' THEN
        PERFORM tidegate.refuse_moving_condition(job);
    END IF;
    FOREACH key IN ARRAY keys LOOP
        IF NOT tidegate.changes_key(job, key) THEN
            RETURN key;
        END IF;
    END LOOP;
    RAISE invalid_parameter_value USING
        HINT = 'Add a unique index on other columns that are NOT NULL, or fill a new column.',
        MESSAGE = pg_catalog.format('a backfill must not change the key that it walks along (%s)',
                                    tidegate.key_list(job.target, keys[1], ''));
END $$;

-- A job that is refused here has used up no name and changed no row.
CREATE FUNCTION record_new_job(job backfills) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    job.key_columns := tidegate.choose_key(job, tidegate.usable_keys(job.target));
    job.end_key := tidegate.find_end_key(job.target, job.key_columns);
    EXECUTE pg_catalog.format('EXPLAIN (FORMAT JSON) SELECT FROM %s', job.target::regclass)
    INTO plan;
    job.rows_expected := (plan #>> '{0,Plan,Plan Rows}')::numeric;
    BEGIN
        PERFORM tidegate.write_record(NULL, job);
    EXCEPTION WHEN unique_violation THEN
        NULL;
    END;
END $$;

-- Records a new job, or checks that the one with this name is the same. That one keeps its key.
CREATE FUNCTION begin_job(name text, target regclass, assignments text, condition text)
RETURNS backfills LANGUAGE plpgsql AS $$
DECLARE
    wanted tidegate.backfills := ROW(current_user, name, target, NULL, assignments, condition,
                                     NULL, NULL, 0, 0, 0, pg_catalog.now(), NULL);
    job tidegate.backfills;
    is_new boolean;
BEGIN
    IF pg_catalog.num_nulls(name, target, condition) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = pg_catalog.format(
            'a %s''s name, table and condition must not be null', tidegate.kind_of(wanted));
    END IF;
    job := tidegate.lock_record(wanted);
    is_new := job IS NULL;
    IF is_new THEN
        PERFORM tidegate.record_new_job(wanted);
        job := tidegate.lock_record(wanted);
    END IF;
    IF job IS NULL THEN
        RAISE duplicate_object USING
            HINT = 'Call it as that role, or have a superuser change tidegate.backfills.owner.',
            MESSAGE = pg_catalog.format('another role began the job "%s" on %s', name, target);
    ELSIF tidegate.job_difference(job, wanted) IS NOT NULL THEN
        RAISE duplicate_object USING
            HINT = 'Choose another name, or delete its row from tidegate.backfills.',
            MESSAGE = pg_catalog.format('the %s "%s" began with another %s', tidegate.kind_of(job),
                                        name, tidegate.job_difference(job, wanted));
    ELSIF NOT is_new AND job.finished IS NULL THEN
        PERFORM tidegate.choose_key(job, ARRAY[job.key_columns]);
    END IF;
    RETURN job;
END $$;
