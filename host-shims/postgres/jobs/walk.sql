-- The walk that a backfill and a purge share: paced batches along a unique key, each of which
-- commits together with the job's record.

ALTER FUNCTION update_or_give_way RENAME TO change_or_give_way;

-- Whether the procedure that calls this may commit.
CREATE FUNCTION may_commit() RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_may_commit';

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
    -- To judge a value near a column's least, the planner reads the index from its start, across
    -- all that a purge has deleted and vacuum has yet to remove. So it sees a purge's keys only
    -- where it needs them, to prune partitions or to plan a join.
    hides_keys boolean :=
        tidegate.kind_of(job) = 'purge' AND NOT is_partitioned AND NOT tidegate.may_join(job);
BEGIN
    -- The statement is built from columns that must still be the ones that were checked.
    IF tidegate.job_difference(stored, job) IS NOT NULL
       OR stored.key_columns <> job.key_columns THEN
        RAISE undefined_object USING HINT = 'Call again to start over.',
            MESSAGE = pg_catalog.format('the row of the %s "%s" has left tidegate.backfills',
                                        tidegate.kind_of(job), job.name);
    ELSIF stored.last_key IS DISTINCT FROM job.last_key THEN
        stretch := NULL;
    END IF;
    job := stored;
    IF job.finished IS NOT NULL THEN
        size := 0;
        RETURN;
    END IF;
    -- The planner may take a few rows for much of the table if it cannot see the keys, or where a
    -- first column's value ends.
    IF hides_keys OR width > 1 THEN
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
            ends := tidegate.read_keys(
                'SELECT ARRAY[' || tidegate.key_list(job.target, job.key_columns, '::text')
                || '] FROM ' || tidegate.next_keys(job.target, job.key_columns, job.last_key,
                                                   job.end_key, size - 1, 2, hides_keys));
        END IF;
        batch_end := ends[:width];
        is_last := batch_end IS NULL;
        batch_end := coalesce(batch_end, job.end_key);
        keys := tidegate.key_range(job.target, job.key_columns, job.last_key, batch_end,
                                   nullif(ends[width + 1:], '{}'), hides_keys)
                || coalesce(' AND ' || stretch.bounds, '');
        IF is_last THEN
            EXECUTE pg_catalog.format('SELECT count(*) FROM %s WHERE %s',
                                      job.target::regclass, keys) INTO size;
        END IF;
        changed := tidegate.change_or_give_way(tidegate.batch_statement(job, keys), size);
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

CREATE PROCEDURE walk(name text, target regclass, assignments text, condition text, monitor text)
LANGUAGE plpgsql AS $$
DECLARE
    is_partitioned boolean := (SELECT relkind = 'p' FROM pg_catalog.pg_class WHERE oid = target);
    job tidegate.backfills;
    stretch tidegate.stretch;
    batch record;
    size bigint;
    done bigint := 0;
BEGIN
    IF NOT tidegate.may_commit() THEN
        RAISE invalid_transaction_termination USING
            MESSAGE = 'a job commits each batch, so it cannot run in a transaction or a function',
            HINT = 'Send the CALL by itself, with autocommit on.';
    END IF;
    PERFORM tidegate.pace(monitor, timeout => '0');
    COMMIT;
    -- At a stricter level, any write to one of a batch's rows would end the job.
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    job := tidegate.begin_job(name, target, assignments, condition);
    IF job.finished IS NOT NULL THEN
        RAISE NOTICE 'the % "%" has already finished', tidegate.kind_of(job), name USING
            HINT = 'To run it again, choose another name, or delete its row from '
                   'tidegate.backfills.';
        RETURN;
    END IF;
    WHILE job.finished IS NULL LOOP
        CALL tidegate.next_batch(monitor, done, size,
                                 greatest(job.rows_expected - job.rows_seen, 1));
        batch := tidegate.run_batch(job, size, stretch, is_partitioned);
        job := batch.job;
        stretch := batch.stretch;
        done := batch.size;
    END LOOP;
    COMMIT;
    PERFORM tidegate.pace(monitor, done, 0, '0');
END $$;
