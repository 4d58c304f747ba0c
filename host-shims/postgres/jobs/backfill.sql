-- The backfill: an UPDATE of a whole table, in paced batches.

CREATE OR REPLACE PROCEDURE backfill(name text, target regclass, assignments text,
                                     condition text DEFAULT 'true', monitor text DEFAULT 'backfill')
LANGUAGE plpgsql AS $$
BEGIN
    -- The walk would take this job for a purge.
    IF assignments IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'a backfill''s assignments must not be null',
            HINT = 'Give what follows SET in an UPDATE, such as ''cents = price * 100''.';
    END IF;
    CALL tidegate.walk(name, target, assignments, condition, monitor);
END $$;
