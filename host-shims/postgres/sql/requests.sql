-- Requests to the library, answered as typed rows. rows.c explains paths and column names.

-- Any request. The functions that call it run as their owner, so that each can be granted alone.
CREATE FUNCTION request_rows(request jsonb, path text DEFAULT '') RETURNS SETOF record
STRICT ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_request_rows';

-- A request that changes nothing, for any role that may call `report`.
CREATE FUNCTION report_rows(op text, name text DEFAULT NULL, path text DEFAULT '')
RETURNS SETOF record ROWS 100 LANGUAGE c AS 'MODULE_PATHNAME', 'tidegate_sql_report_rows';

CREATE OR REPLACE FUNCTION request(request jsonb) RETURNS jsonb
STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT "$" FROM request_rows(request) AS ("$" jsonb));
