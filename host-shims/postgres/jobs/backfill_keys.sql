-- Finding the range of keys for a backfill's next batch.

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
