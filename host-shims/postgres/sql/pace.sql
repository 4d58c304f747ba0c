-- Pacing a loop of the user's own.

-- A function cannot let go of its snapshot, which holds up vacuum and CREATE INDEX CONCURRENTLY.
CREATE PROCEDURE next_batch(monitor text, done bigint, INOUT batch bigint DEFAULT NULL,
                            remaining bigint DEFAULT NULL)
LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_next_batch';
