-- Pacing a loop of the user's own.

-- A function cannot let go of its snapshot, which holds up vacuum and CREATE INDEX CONCURRENTLY.
CREATE PROCEDURE next_batch(monitor text, done bigint, INOUT batch bigint DEFAULT NULL,
                            remaining bigint DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
    LOOP
        SET LOCAL tidegate.foreground = off;
        COMMIT AND CHAIN;
        batch := tidegate.pace(monitor, done, remaining, '1s');
        EXIT WHEN batch > 0;
        done := 0;
    END LOOP;
END $$;
