-- The jobs' records move from a table to a materialized view, with a view in front.
-- backfill_records.c says why.

LOCK backfills;
-- Under an older snapshot, this fails if a batch has committed since.
SELECT FROM backfills FOR UPDATE;

-- Superusers' views of the table are made again for the view.
-- Parsing another role's view could run its code with our rights, through a domain's check.
CREATE TEMPORARY TABLE remade AS
SELECT DISTINCT
       format('ALTER EXTENSION tidegate ADD VIEW %1$s; CREATE OR REPLACE VIEW %1$s %2$s AS %3$s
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
-- It fails if another transaction has changed the record from `before`.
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
