-- The purge: a DELETE by a condition, in paced batches.

-- The condition has a default only so that a call without one gets this error.
CREATE PROCEDURE purge(name text, target regclass, condition text DEFAULT NULL,
                       monitor text DEFAULT 'backfill') LANGUAGE plpgsql AS $$
BEGIN
    IF condition IS NULL OR condition !~ '\S' THEN
        RAISE null_value_not_allowed USING MESSAGE = 'a purge needs a condition',
            HINT = 'Give what follows WHERE in a DELETE. To delete every row, give ''true''.';
    END IF;
    CALL tidegate.walk(name, target, NULL, condition, monitor);
END $$;
