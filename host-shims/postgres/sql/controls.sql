-- Operators' controls.

CREATE OR REPLACE FUNCTION set_limit(monitor text, "limit" bigint, duration interval DEFAULT NULL,
                                     reason text DEFAULT NULL) RETURNS text
SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    answer record;
BEGIN
    SELECT * INTO answer FROM tidegate.request_rows(jsonb_build_object(
        'op', 'set_limit', 'name', monitor, 'limit', "limit", 'reason', reason,
        'for', ceil(extract(epoch FROM duration) * 1000)::bigint))
        AS (why text, durable boolean, store_error text);
    IF NOT answer.durable THEN
        RAISE WARNING '%, this ends if the server or its tidegate worker restarts',
            coalesce('since ' || answer.store_error, 'with no state_dir');
    END IF;
    RETURN answer.why;
END $$;

CREATE OR REPLACE FUNCTION resume(monitor text, reason text DEFAULT NULL)
RETURNS text SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT why FROM request_rows(
    jsonb_build_object('op', 'resume', 'name', monitor, 'reason', reason)) AS (why text));

CREATE OR REPLACE FUNCTION reload()
RETURNS bigint SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT generation FROM request_rows('{"op": "reload"}') AS (generation bigint));
