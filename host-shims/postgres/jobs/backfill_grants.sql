-- The last step of the records' move, after sql/rights.sql has set the view's default grants.

-- The view takes the old table's grants in place of those defaults.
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
