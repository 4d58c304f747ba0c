-- The switchover: asks a cut-over gate whether the standbys have caught up.

ALTER TYPE verdict ADD ATTRIBUTE replayed boolean, ADD ATTRIBUTE decided timestamptz;

-- Makes a request about one cut-over. `fields` has the rest of the request.
CREATE FUNCTION request_verdict(op text, gate text, id text, fields jsonb) RETURNS verdict
SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    answer record;
BEGIN
    SELECT * INTO answer
    FROM tidegate.request_rows(jsonb_build_object('op', op, 'name', gate, 'id', id) || fields) AS (
        verdict text, reason text, forced boolean, lag bigint, why text, replayed boolean,
        decided timestamptz, confirmed boolean);
    IF NOT answer.confirmed THEN
        RAISE object_not_in_prerequisite_state USING HINT = 'Use a new id.', MESSAGE = format(
            'the cut-over "%s" committed %s, and its standbys are not ready now',
            id, coalesce('at ' || answer.decided, 'earlier'));
    END IF;
    RETURN (answer.verdict, answer.reason, answer.forced, answer.lag, answer.why, answer.replayed,
            answer.decided);
END $$;

-- Only a logical subscriber knows which tables it has copied, so its last report is kept here.
-- No publication takes an unlogged table.
CREATE UNLOGGED TABLE copies (
    slot name PRIMARY KEY,
    reported timestamptz NOT NULL,
    publications name[] NOT NULL,
    ready text[] NOT NULL
);
-- With no policy, so that not even pg_write_all_data can open a gate.
ALTER TABLE copies ENABLE ROW LEVEL SECURITY;

-- The tables that are published to a subscriber now, and that its report does not cover.
CREATE FUNCTION uncopied(report copies) RETURNS text[] STABLE
RETURN ARRAY(
    SELECT DISTINCT published
    FROM pg_publication_tables, format('%I.%I', schemaname, tablename) published
    WHERE pubname = ANY ((report).publications) AND published <> ALL ((report).ready)
      AND NOT EXISTS (SELECT FROM pg_partition_ancestors(published::regclass),
                                  pg_identify_object('pg_class'::regclass, relid, 0)
                      WHERE identity = ANY ((report).ready))
    ORDER BY 1);

CREATE FUNCTION report_copy(report jsonb) RETURNS text[]
SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    given tidegate.copies := jsonb_populate_record(NULL::tidegate.copies, report);
BEGIN
    IF NOT given IS NOT NULL OR cardinality(given.publications) = 0
       OR array_position(given.ready, NULL) IS NOT NULL THEN
        RAISE invalid_parameter_value
            USING MESSAGE = 'a report needs slot, reported, publications and ready';
    ELSIF NOT EXISTS (SELECT FROM pg_replication_slots
                      WHERE slot_name = given.slot AND database = current_database()) THEN
        RAISE undefined_object
            USING MESSAGE = format('this database has no logical slot "%s"', given.slot);
    ELSIF NOT given.publications <@ ARRAY(SELECT pubname FROM pg_publication) THEN
        RAISE undefined_object USING MESSAGE = format(
            'this database lacks one of the publications %s', given.publications);
    END IF;
    INSERT INTO tidegate.copies
    VALUES (given.slot, least(given.reported, clock_timestamp()), given.publications, given.ready)
    ON CONFLICT (slot) DO UPDATE
    SET reported = excluded.reported, publications = excluded.publications, ready = excluded.ready;
    RETURN tidegate.uncopied(given);
END $$;

-- When the copy of that WAL sender's standby was last known to be complete, or null. A physical one
-- always is. A report from before the sender connected may be of an earlier subscription.
CREATE FUNCTION copy_known_at(sender integer, connected timestamptz) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    subscribed name := (SELECT slot_name FROM pg_replication_slots
                        WHERE active_pid = sender AND database = current_database());
BEGIN
    IF EXISTS (SELECT FROM pg_stat_activity WHERE pid = sender AND datid IS NULL) THEN
        RETURN 'infinity';
    END IF;
    RETURN (SELECT reported FROM tidegate.copies report
            WHERE slot = subscribed AND reported >= connected AND tidegate.uncopied(report) = '{}');
END $$;

CREATE FUNCTION ask_gate(gate text, id text, standbys text[], need integer, probe boolean,
                         continues boolean) RETURNS verdict
SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    targets jsonb;
    unconfirmed text;
    outgoing jsonb;
    verdict tidegate.verdict;
BEGIN
    IF coalesce(cardinality(standbys), 0) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'name at least one standby';
    END IF;
    PERFORM pg_stat_clear_snapshot();
    -- A standby with no row has no known position. Of several with one name, the worst counts.
    -- One that has replayed more than it was sent has another history, as an old primary may.
    SELECT jsonb_agg(jsonb_build_object(
               'id', standby, 'role', 'target', 'age', age, 'collections',
               jsonb_build_object('wal', jsonb_build_object('frontier', frontier)))),
           string_agg(standby, ', ') FILTER (WHERE NOT is_copied)
    INTO targets, unconfirmed
    FROM unnest(standbys) standby, LATERAL (
        SELECT CASE WHEN every(state IN ('catchup', 'streaming')
                               AND (replay_lsn <= sent_lsn) IS TRUE AND copied IS NOT NULL)
                    THEN min(replay_lsn) - '0/0' END,
               greatest(extract(epoch FROM clock_timestamp() - min(least(
                   reply_time, nullif(copied, 'infinity')))) * 1000, 0)::bigint,
               every(copied IS NOT NULL)
        FROM pg_stat_replication, tidegate.copy_known_at(pid, backend_start) copied
        WHERE application_name = standby) reading (frontier, age, is_copied);
    -- The primary is read last, so that a sound standby never seems to lead it.
    outgoing := jsonb_build_object(
        'id', '(primary)', 'role', 'outgoing', 'collections',
        jsonb_build_object('wal', jsonb_build_object('frontier', tidegate.flush_wal() - '0/0')));
    verdict := tidegate.request_verdict('cutover', gate, id, jsonb_build_object(
        'probe', probe, 'continues', continues,
        'need', coalesce(need, cardinality(standbys)), 'replicas', outgoing || targets));
    IF verdict.verdict = 'hold' AND unconfirmed IS NOT NULL THEN
        verdict.why := format('%s; tidegate.report_copy has not shown a complete copy on %s',
                              verdict.why, unconfirmed);
    END IF;
    RETURN verdict;
END $$;

CREATE OR REPLACE FUNCTION cutover(gate text, id text, standbys text[], need integer DEFAULT NULL,
                                   probe boolean DEFAULT false)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN ask_gate(gate, id, standbys, need, probe, continues => false);

CREATE FUNCTION continue_cutover(gate text, id text, standbys text[], need integer DEFAULT NULL)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN ask_gate(gate, id, standbys, need, probe => false, continues => true);

CREATE OR REPLACE FUNCTION approve(gate text, id text, reason text DEFAULT NULL)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN request_verdict('approve', gate, id, jsonb_build_object('reason', reason));

CREATE OR REPLACE FUNCTION abort(gate text, id text, reason text DEFAULT NULL)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN request_verdict('abort', gate, id, jsonb_build_object('reason', reason));
