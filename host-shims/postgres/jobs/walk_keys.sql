-- Finding the range of keys for a job's next batch. A `key` is a record's `key_columns`, and each
-- function that takes one fails if the table no longer has that key.

DROP FUNCTION find_key, hidden_operators, key_names, key_literals;

-- The table's keys, the best first. If it has none, the error says why.
CREATE FUNCTION usable_keys(target regclass) RETURNS text[]
STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_usable_keys';

-- An assignment to each column of the key, and to each that one of those is generated from.
CREATE FUNCTION key_assignments(target regclass, key text) RETURNS text
STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_key_assignments';

-- The key's columns, each followed by a suffix. Commas join them.
CREATE FUNCTION key_list(target regclass, key text, suffix text) RETURNS text
STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_key_list';

-- The ORDER BY clause of the walk.
CREATE FUNCTION key_order(target regclass, key text, is_backward boolean) RETURNS text
STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_key_order';

-- The condition for keys after one, which may be null, and up to another. `following` is the key
-- after that, if it is known. Unless the values are hidden, the planner sees a short range.
CREATE FUNCTION key_range(target regclass, key text, after text[], up_to text[], following text[],
                          hides_values boolean)
RETURNS text STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_key_range';

-- What follows FROM in a query for some of those keys, in order. Null if `up_to` is.
CREATE FUNCTION next_keys(target regclass, key text, after text[], up_to text[], skipped bigint,
                          taken bigint, hides_values boolean)
RETURNS text STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_next_keys';

-- For one of the key's columns: its part of the ORDER BY, and the condition that it starts or ends
-- at a value.
CREATE FUNCTION column_order(target regclass, key text, column_number smallint, is_backward boolean)
RETURNS text STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_column_order';

CREATE FUNCTION column_bound(target regclass, key text, column_number smallint, is_end boolean,
                             value text)
RETURNS text STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_column_bound';

-- Runs a query whose rows are arrays, and gives them as one, which any session reads alike.
-- The planner judges a composite key by its first column, and might sort all that share it.
CREATE FUNCTION read_keys(query text) RETURNS text[] STRICT
SET DateStyle = ISO SET IntervalStyle = iso_8601 SET extra_float_digits = 3
SET enable_sort = off SET enable_incremental_sort = off SET jit = off LANGUAGE plpgsql AS $$
DECLARE
    answer text[];
    part text[];
BEGIN
    FOR part IN EXECUTE query LOOP
        answer := answer || part;
    END LOOP;
    RETURN answer;
END $$;

CREATE FUNCTION find_end_key(target regclass, key text) RETURNS text[]
RETURN read_keys(format('SELECT ARRAY[%s] FROM (SELECT %s FROM %s %s LIMIT 1) last',
                        key_list(target, key, '::text'), key_list(target, key, ''), target,
                        key_order(target, key, true)));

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
               'tidegate.column_bound(%L, %L, %L, %L,
                                      (SELECT %I FROM ahead ORDER BY %s LIMIT 1)::text
                                      COLLATE pg_catalog."default")',
               job.target, job.key_columns, attnum, is_end, attname,
               tidegate.column_order(job.target, job.key_columns, attnum, is_end)),
               $and$ || ' AND ' || $and$)
    INTO bounds
    FROM pg_catalog.pg_attribute, (VALUES (false), (true)) ends (is_end)
    WHERE attrelid = job.target AND attname IN (
        SELECT attname FROM pg_catalog.pg_partition_tree(job.target),
                            pg_catalog.pg_partitioned_table, pg_catalog.pg_attribute
        WHERE NOT isleaf AND partrelid = relid AND attrelid = relid AND attnum = ANY (partattrs));
    answer := tidegate.read_keys(
        'WITH ahead AS (SELECT * FROM '
        || tidegate.next_keys(job.target, job.key_columns, job.last_key, job.end_key,
                              0, least(32 * size, size + 20000), false)
        || pg_catalog.format(
            ') SELECT (%s) || ARRAY(SELECT pg_catalog.unnest(ARRAY[%s])
                                    FROM (TABLE ahead %s) sorted)',
            bounds,
            tidegate.key_list(job.target, job.key_columns, '::text COLLATE pg_catalog."default"'),
            tidegate.key_order(job.target, job.key_columns, false)));
    RETURN (answer[2:], answer[1]);
END $$;
