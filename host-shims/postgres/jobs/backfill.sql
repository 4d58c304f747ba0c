-- The backfill: an UPDATE of a whole table, in paced batches along its primary key.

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
        RAISE undefined_object USING MESSAGE = 'the batch changed or removed its own record';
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
