-- Rights. What is new starts with none, whatever ALTER DEFAULT PRIVILEGES gave it.
DO $$
DECLARE
    granted constant text := 'request_rows, request_verdict, uncopied, report_copy, copy_known_at,
                              ask_gate, continue_cutover, kept_progress, write_through';
    open constant text := 'next_batch, may_see, lock_record, write_record, report_rows,
                           usable_keys, key_assignments, key_list, key_order, key_range, next_keys,
                           column_order, column_bound, read_keys, find_end_key, find_stretch,
                           kind_of, job_difference, opaque, may_join, batch_statement,
                           check_statement, changes_key, choose_key, record_new_job, begin_job,
                           count_scans, refuse_moving_condition, may_commit, run_batch, walk,
                           purge';
    role text;
BEGIN
    FOR role IN SELECT grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl)
                WHERE grantee NOT IN (0, defaclrole) AND pg_get_userbyid(defaclrole) = current_user
                UNION SELECT 'PUBLIC' LOOP
        EXECUTE format('REVOKE ALL ON ROUTINE %1$s, %2$s FROM %3$s;
                        REVOKE ALL ON copies, progress, backfills FROM %3$s', granted, open, role);
    END LOOP;
    EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO PUBLIC', open);
END $$;
GRANT USAGE ON TYPE stretch, backfills TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON backfills TO PUBLIC;
