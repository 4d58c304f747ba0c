-- The views of monitors, gates and metrics.

CREATE OR REPLACE VIEW status AS
SELECT key AS monitor, "limit", action, concat_ws('; ', why, standby_error) AS why,
       governing, signal, busy, min_limit, max_limit, plugin,
       (forecast ->> 'remaining')::float8 AS remaining,
       -- A long pause pushes it past what a timestamp can hold.
       CASE WHEN finish < extract(epoch FROM date '10000-01-01') * 1000
            THEN to_timestamp(finish / 1000) END AS finish,
       (forecast ->> 'at_risk')::boolean AS at_risk, value AS detail, standby, standby_state
FROM jsonb_each(report('status') -> 'monitors'), jsonb_to_record(value) fields (
    "limit" bigint, action text, why text, governing text, signal float8, busy float8,
    min_limit bigint, max_limit bigint, plugin text, forecast jsonb, standby text,
    standby_state text, standby_error text), CAST(forecast ->> 'finish' AS float8) finish;
