-- Operators' controls.

CREATE OR REPLACE FUNCTION set_limit(monitor text, "limit" bigint, duration interval DEFAULT NULL,
                                     reason text DEFAULT NULL) RETURNS text
SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    answer jsonb := tidegate.request(jsonb_build_object(
        'op', 'set_limit', 'name', monitor, 'limit', "limit", 'reason', reason,
        'for', ceil(extract(epoch FROM duration) * 1000)::bigint));
BEGIN
    IF NOT (answer -> 'durable')::boolean THEN
        RAISE WARNING '%, this ends if the server or its tidegate worker restarts',
            coalesce('since ' || (answer ->> 'store_error'), 'with no state_dir');
    END IF;
    RETURN answer ->> 'why';
END $$;
