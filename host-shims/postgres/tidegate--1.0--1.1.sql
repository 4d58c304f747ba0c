\echo Use "ALTER EXTENSION tidegate UPDATE" to load this file. \quit

-- CREATE EXTENSION runs this after tidegate--1.0.sql, which is released and never changes.
-- Functions are replaced in place, so that their grants and the views that use them stay.

ALTER TYPE verdict ADD ATTRIBUTE replayed boolean, ADD ATTRIBUTE decided timestamptz;

CREATE FUNCTION to_verdict(answer jsonb) RETURNS verdict STABLE
RETURN jsonb_populate_record(NULL::verdict, answer || jsonb_build_object(
    'decided', to_timestamp((answer ->> 'decided')::float8 / 1000)));

-- Whether that WAL sender serves a logical subscriber that may still be copying tables. A copy has
-- a slot of its own, which does not say whose it is, so any in the same database counts.
CREATE FUNCTION may_be_copying(sender integer) RETURNS boolean
RETURN EXISTS (SELECT FROM pg_replication_slots own JOIN pg_replication_slots other USING (datoid)
               WHERE own.active_pid = sender AND other.slot_name ~ '^pg_[0-9]+_sync_[0-9]+');

CREATE FUNCTION ask_gate(gate text, id text, standbys text[], need integer, probe boolean,
                         continues boolean) RETURNS verdict
SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
    targets jsonb;
    outgoing jsonb;
    answer jsonb;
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
               jsonb_build_object('wal', jsonb_build_object('frontier', frontier))))
    INTO targets
    FROM unnest(standbys) standby, LATERAL (
        SELECT CASE WHEN every(state IN ('catchup', 'streaming')
                               AND (replay_lsn <= sent_lsn) IS TRUE
                               AND NOT tidegate.may_be_copying(pid))
                    THEN min(replay_lsn) - '0/0' END,
               greatest(extract(epoch FROM clock_timestamp() - min(reply_time)) * 1000, 0)::bigint
        FROM pg_stat_replication WHERE application_name = standby) reading (frontier, age);
    -- The primary is read last, so that a sound standby never seems to lead it.
    outgoing := jsonb_build_object(
        'id', '(primary)', 'role', 'outgoing', 'collections',
        jsonb_build_object('wal', jsonb_build_object('frontier', tidegate.flush_wal() - '0/0')));
    answer := tidegate.request(jsonb_build_object(
        'op', 'cutover', 'name', gate, 'id', id, 'probe', probe, 'continues', continues,
        'need', coalesce(need, cardinality(standbys)), 'replicas', outgoing || targets));
    verdict := tidegate.to_verdict(answer);
    IF answer -> 'confirmed' = 'false' THEN
        RAISE object_not_in_prerequisite_state USING HINT = 'Use a new id.', MESSAGE = format(
            'the cut-over "%s" committed %s, and its standbys are not ready now',
            id, coalesce('at ' || verdict.decided, 'earlier'));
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
RETURN to_verdict(request(
    jsonb_build_object('op', 'approve', 'name', gate, 'id', id, 'reason', reason)));

CREATE OR REPLACE FUNCTION abort(gate text, id text, reason text DEFAULT NULL)
RETURNS verdict SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN to_verdict(request(
    jsonb_build_object('op', 'abort', 'name', gate, 'id', id, 'reason', reason)));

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

-- The new functions start with no grants, whatever ALTER DEFAULT PRIVILEGES gave them.
DO $$
DECLARE
    added constant text := 'tidegate.to_verdict, tidegate.may_be_copying, tidegate.ask_gate,
                            tidegate.continue_cutover';
    grantee regrole;
BEGIN
    EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', added);
    FOR grantee IN SELECT DISTINCT given.grantee FROM pg_proc, aclexplode(proacl) given
                   WHERE oid = 'tidegate.continue_cutover'::regproc
                     AND given.grantee <> proowner LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM %s', added, grantee);
    END LOOP;
END $$;
