-- The views of monitors, gates and metrics.

CREATE OR REPLACE VIEW config AS
SELECT * FROM report_rows('status') AS (
    generation bigint, plugin text, version text, failed_reloads bigint, reload_error text);

CREATE OR REPLACE VIEW status AS
SELECT "$key" AS monitor,
       CASE WHEN catching_up IS NULL THEN "limit" ELSE least("limit", min_limit) END AS "limit",
       action,
       CASE WHEN catching_up IS NULL OR "limit" <= min_limit
            THEN concat_ws('; ', why, standby_error)
            ELSE format('at min_limit while the standby %s catches up', catching_up) END AS why,
       governing, signal, busy, min_limit, max_limit, plugin, "forecast.remaining" AS remaining,
       "forecast.finish" AS finish, "forecast.at_risk" AS at_risk, "$" AS detail, standby,
       standby_state
FROM report_rows('status', path => 'monitors.*') AS (
    "$key" text, "limit" bigint, action text, why text, governing text, signal float8, busy float8,
    min_limit bigint, max_limit bigint, plugin text, "forecast.remaining" float8,
    "forecast.finish" timestamptz, "forecast.at_risk" boolean, "$" jsonb, standby text,
    standby_state text, standby_error text, catching_up text);

CREATE OR REPLACE VIEW history AS
SELECT "$key" AS monitor, now AS at, event, "limit", action, signal,
       "signals.standby_lag" AS standby_lag, used, demand, remaining, reason
FROM report_rows('status', path => 'monitors.*') monitor ("$key" text),
     report_rows('history', "$key", 'entries.*') entry (
         now timestamptz, event text, "limit" bigint, action text, signal float8,
         "signals.standby_lag" float8, used float8, demand float8, remaining float8, reason text);

CREATE OR REPLACE VIEW cutovers AS
SELECT "$key" AS gate, id, started, approved, verdict, reason, lag, why
FROM report_rows('status', path => 'gates.*.open.*') AS (
    "$key" text, id text, started timestamptz, approved boolean, verdict text, reason text,
    lag bigint, why text);

CREATE OR REPLACE VIEW audit AS
SELECT "$key" AS gate, now AS at, id, event, why
FROM report_rows('status', path => 'gates.*') gate ("$key" text, kind text),
     report_rows('audit', "$key", 'entries.*') entry (
         now timestamptz, id text, event text, why text)
WHERE kind = 'cutover';

CREATE OR REPLACE VIEW metrics AS
SELECT * FROM report_rows('samples', path => 'samples.*') AS (
    name text, labels jsonb, value float8);

CREATE OR REPLACE FUNCTION metrics_text() RETURNS text
RETURN (SELECT text FROM report_rows('metrics') AS (text text));
