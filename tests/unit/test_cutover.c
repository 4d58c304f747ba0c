/* The cut-over gate's settings, rules and explanations. */
#include "support/disk.h"
#include "support/gates.h"
#include "support/test.h"
#include "util/caps.h"

#define DONE                                                                                       \
    {                                                                                              \
        .mark = TIDEGATE_DONE                                                                      \
    }
#define UNNAMED                                                                                    \
    {                                                                                              \
        .mark = TIDEGATE_UNNAMED                                                                   \
    }
#define PAST(snapshot, place)                                                                      \
    {                                                                                              \
        TIDEGATE_AT, true, (place), (snapshot)                                                     \
    }

/* Each replica has a position on orders, and one on users. */
#define REPLICA(id, role, age, ...)                                                                \
    {                                                                                              \
        (id), (role), (age), (struct tidegate_position[2])                                         \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define OLD(...) REPLICA("old", TIDEGATE_OUTGOING, 0, __VA_ARGS__)
#define NEW(id, ...) REPLICA(id, TIDEGATE_TARGET, 0, __VA_ARGS__)
#define PROBE(need, ...) probe((need), (struct tidegate_replica[8]){__VA_ARGS__})

static struct tidegate_verdict probe(int64_t need, const struct tidegate_replica *replicas)
{
    static const char *const names[] = {"orders", "users"};
    struct tidegate_cutover cutover = {.need = need,
                                       .probe = true,
                                       .replicas = replicas,
                                       .collection_count = 2,
                                       .collection_names = names};

    while (replicas[cutover.replica_count].id)
        cutover.replica_count++;
    return ask_cutover(0, cutover);
}

TEST(a_target_is_hydrated_past_its_snapshot_and_ready_within_the_allowance)
{
    start(CUTOVER("allowed_lag = 60;"));
    expect_verdict(PROBE(1, OLD(AT(100)), NEW("new", PAST(100, 100))), "hold unhydrated");
    expect_text(explanation(), "new has not hydrated orders");
    expect_verdict(PROBE(1, OLD(AT(9), AT(9)), NEW("new", AT(9), UNNAMED)), "hold unhydrated");
    expect_verdict(PROBE(1, OLD(AT(162)), NEW("new", PAST(100, 101))), "hold lagging");
    expect_verdict(PROBE(1, OLD(AT(161)), NEW("new", PAST(100, 101))), "commit ready");
    expect_verdict(PROBE(1, OLD(AT(0)), NEW("new", AT(0), PAST(0, 1))), "commit ready");
    reload(CUTOVER("allowed_lag = 0;"));
    expect_verdict(PROBE(1, OLD(AT(1)), NEW("new", AT(0))), "hold lagging");
}

TEST(the_furthest_outgoing_replica_sets_the_bar)
{
    start(CUTOVER("allowed_lag = 60;"));
    expect_verdict(PROBE(1, OLD(AT(5)), NEW("new", AT(5)),
                         REPLICA("burst", TIDEGATE_OTHER, 0, AT(999), AT(9))),
                   "commit ready");
    assert_int_equal(
        PROBE(1, OLD(AT(5)), NEW("new", AT(5)), REPLICA("ahead", TIDEGATE_OUTGOING, 30000, AT(105)))
            .lag,
        100);
}

TEST(an_unknown_or_old_reading_never_counts_as_caught_up)
{
    start(CUTOVER(""));
    expect_verdict(PROBE(1, OLD(AT(-1)), NEW("new", DONE)), "hold unknown");
    expect_text(explanation(), "the outgoing replica old has no known, fresh reading of orders");
    expect_verdict(PROBE(1, OLD(AT(5)), NEW("new", AT(-2))), "hold unknown");
    expect_text(explanation(), "the frontier of new on orders is unknown");
    expect_verdict(PROBE(1, OLD(AT(5)), REPLICA("new", TIDEGATE_TARGET, 30001, AT(5))),
                   "hold unknown");
    expect_text(explanation(), "the reading of new is too old");
    expect_verdict(PROBE(1, OLD(AT(5)), REPLICA("new", TIDEGATE_TARGET, 30000, AT(5))),
                   "commit ready");
    expect_verdict(PROBE(1, OLD(UNNAMED), NEW("new", UNNAMED)), "hold unknown");
    expect_text(explanation(), "no replica names a collection");
    reload(CUTOVER("lag_gate = false;"));
    expect_verdict(PROBE(1, OLD(AT(-1), DONE), NEW("new", AT(0), AT(0))), "commit ready");
}

TEST(an_outgoing_replica_that_reports_nothing_holds_the_gate)
{
    start(CUTOVER(""));
    expect_verdict(PROBE(1, OLD(UNNAMED), NEW("new", PAST(1, 5))), "hold unknown");
    expect_text(explanation(), "the outgoing replica old reports no position");
    expect_verdict(
        PROBE(1, OLD(AT(5)), NEW("new", AT(5)), REPLICA("mute", TIDEGATE_OUTGOING, 0, UNNAMED)),
        "hold unknown");
    expect_text(explanation(), "the outgoing replica mute reports no position");
    reload(CUTOVER("lag_gate = false;"));
    expect_verdict(PROBE(1, OLD(UNNAMED), NEW("new", AT(5))), "commit ready");
}

TEST(one_outgoing_replicas_reading_does_not_stand_in_for_anothers)
{
    start(CUTOVER(""));
    expect_verdict(
        PROBE(1, REPLICA("stale", TIDEGATE_OUTGOING, 30001, AT(5)), OLD(AT(5)), NEW("new", AT(5))),
        "hold unknown");
    expect_text(explanation(), "the outgoing replica stale has no known, fresh reading of orders");
    expect_verdict(PROBE(1, REPLICA("partial", TIDEGATE_OUTGOING, 0, AT(5), AT(-1)),
                         OLD(AT(5), AT(5)), NEW("new", AT(5), AT(5))),
                   "hold unknown");
    expect_text(explanation(), "the outgoing replica partial has no known, fresh reading of users");
    expect_verdict(PROBE(1, REPLICA("shard", TIDEGATE_OUTGOING, 0, UNNAMED, AT(5)), OLD(AT(5)),
                         NEW("new", AT(5), AT(5))),
                   "commit ready");
}

TEST(a_collection_that_the_outgoing_replicas_leave_out_needs_a_snapshot)
{
    start(CUTOVER(""));
    expect_verdict(PROBE(1, OLD(AT(5), UNNAMED), NEW("new", AT(5), AT(1))), "hold unknown");
    expect_text(explanation(), "no outgoing replica reports users, and new has no as_of there");
    expect_verdict(PROBE(1, OLD(AT(5), UNNAMED), NEW("new", AT(5), PAST(0, 1))), "commit ready");
    expect_verdict(PROBE(1, OLD(AT(5), UNNAMED), NEW("new", AT(5), DONE)), "commit ready");
}

TEST(with_no_outgoing_replica_each_collection_needs_a_snapshot)
{
    start(CUTOVER(""));
    expect_verdict(PROBE(1, NEW("new", DONE)), "hold unknown");
    expect_verdict(PROBE(1, NEW("new", PAST(-1, 5))), "hold unknown");
    expect_verdict(PROBE(1, NEW("new", PAST(1, 5), AT(5))), "hold unknown");
    expect_text(explanation(), "no outgoing replica reports users, and new has no as_of there");
    expect_verdict(PROBE(1, NEW("new", PAST(1, 5), PAST(4, 5))), "commit ready");
    reload(CUTOVER("lag_gate = false;"));
    expect_verdict(PROBE(1, NEW("new", AT(5))), "commit ready");
}

#define IN_BYTES(keys) CUTOVER("unit = \"bytes\"; allowed_lag = 10; " keys)

TEST(only_in_bytes_has_a_target_that_leads_diverged)
{
    start(IN_BYTES(""));
    expect_verdict(PROBE(1, OLD(AT(5), AT(100)), NEW("new", AT(5), AT(111))), "hold diverged");
    expect_text(explanation(), "new has diverged on users");
    expect_verdict(PROBE(1, OLD(AT(5), AT(100)), NEW("new", AT(5), AT(110))), "commit ready");
    expect_verdict(PROBE(1, OLD(AT(5), UNNAMED), NEW("new", AT(5), PAST(0, 111))), "commit ready");
    reload(IN_BYTES("lag_gate = false;"));
    expect_verdict(PROBE(1, OLD(AT(100)), NEW("new", AT(111))), "commit ready");
    reload(CUTOVER("unit = \"offsets\"; allowed_lag = 10;"));
    expect_verdict(PROBE(1, OLD(AT(100)), NEW("new", AT(111))), "commit ready");
}

static struct tidegate_verdict ask_at(const char *id, int64_t now, int64_t source, int64_t copy)
{
    const struct tidegate_replica replicas[] = {OLD(AT(source)), NEW("new", AT(copy))};

    return ask_cutover(
        now, (struct tidegate_cutover){
                 .id = id, .replica_count = 2, .replicas = replicas, .collection_count = 1});
}

TEST(a_diverged_target_is_not_ready_as_its_source_passes_and_is_never_forced)
{
    start(IN_BYTES("timeout = \"1s\"; on_timeout = \"commit\";"));
    expect_verdict(ask_at("stuck", 0, 100, 500), "hold diverged");
    expect_verdict(ask_at("stuck", 0, 495, 500), "hold diverged");
    expect_verdict(ask_at("stuck", 0, 495, -1), "hold unknown");
    expect_verdict(ask_at("stuck", 0, 505, 500), "hold diverged");
    expect_verdict(ask_at("stuck", 1000, 900, 500), "rollback timeout");
    expect_text(audit_lines(), "the deadline passed: new has diverged");

    expect_verdict(ask_at("rewound", 1000, 100, 500), "hold diverged");
    expect_verdict(ask_at("rewound", 1000, 105, 100), "commit ready");
    expect_verdict(ask_at("skewed", 1000, 100, 500), "hold diverged");
    expect_verdict(ask_at("skewed", 1000, 500, 500), "commit ready");
}

TEST(a_divergence_outlasts_the_targets_absence_a_failed_write_and_a_restart)
{
    start("state_dir = \"state\";" IN_BYTES(""));
    expect_verdict(ask_at("stuck", 0, 100, 500), "hold diverged");
    expect_verdict(ask_cutover(0, (struct tidegate_cutover){.id = "stuck"}), "hold unknown");
    expect_verdict(ask_at("stuck", 0, 495, 500), "hold diverged");

    expect_verdict(ask_at("rewound", 0, 100, 500), "hold diverged");
    expect_verdict(ask_at("rewound", 0, 100, 50), "hold lagging");

    const struct tidegate_replica ahead[] = {OLD(AT(100)), NEW("new", AT(500))};
    const struct tidegate_cutover diverging = {
        .replica_count = 2, .replicas = ahead, .collection_count = 1};
    struct tidegate_verdict verdict;
    expect_verdict(ask_at("x", 0, 100, 50), "hold lagging");
    disk_break(DISK_FULL, 1, true);
    assert_int_equal(try_cutover(0, diverging, &verdict), TIDEGATE_STORE_FAILED);
    disk_mend();
    expect_verdict(ask_at("x", 0, 495, 500), "hold diverged");

    start(NULL);
    expect_verdict(ask_at("stuck", 0, 505, 500), "hold diverged");
    expect_verdict(ask_at("x", 0, 505, 500), "hold diverged");
    expect_verdict(ask_at("rewound", 0, 505, 500), "commit ready");
    expect_verdict(ask_at("stuck", 0, 505, 501), "commit ready");
    start(NULL);
    assert_true(ask_at("stuck", 0, 505, 500).confirmed);
}

TEST(past_the_cap_on_divergences_a_call_is_refused_until_a_cutover_ends)
{
    static const struct tidegate_position ahead = AT(500);
    struct tidegate_replica replicas[TIDEGATE_REPLICAS_MAX / 2 + 1] = {OLD(AT(100))};
    struct tidegate_cutover crowd = {
        .replicas = replicas, .replica_count = COUNT_OF(replicas), .collection_count = 1};
    struct tidegate_verdict verdict;

    for (size_t index = 1; index < COUNT_OF(replicas); index++)
        replicas[index] = (struct tidegate_replica){text("%zu", index), TIDEGATE_TARGET, 0, &ahead};
    start(IN_BYTES(""));
    for (size_t index = 0; index < TRACKED_TARGETS_MAX / (COUNT_OF(replicas) - 1); index++) {
        crowd.id = text("%zu", index);
        expect_verdict(ask_cutover(0, crowd), "hold diverged");
    }
    crowd.id = "x";
    assert_int_equal(try_cutover(0, crowd, &verdict), TIDEGATE_TOO_LARGE);
    assert_int_equal(try_abort("0", NULL), TIDEGATE_OK);
    expect_verdict(ask_cutover(0, crowd), "hold diverged");
}

TEST(done_is_past_every_number)
{
    start(CUTOVER("allowed_lag = 9223372036854775807L;"));
    struct tidegate_verdict verdict = PROBE(1, OLD(DONE), NEW("new", AT(INT64_MAX)));
    expect_verdict(verdict, "hold lagging");
    assert_int_equal(verdict.lag, TIDEGATE_NONE);
    expect_text(explanation(), "new has not finished orders");
    expect_verdict(PROBE(1, OLD(DONE, AT(INT64_MAX)), NEW("new", DONE, AT(0))), "commit ready");
}

TEST(a_hold_cites_the_nearest_targets_worst_collection_and_counts_the_rest)
{
    start(CUTOVER("unit = \"bytes\"; allowed_lag = 10;"));
    expect_verdict(PROBE(2, OLD(AT(900), AT(900)), NEW("far", AT(100), AT(900)),
                         NEW("near", AT(880), AT(850)), NEW("there", AT(900), DONE),
                         NEW("empty", UNNAMED), NEW("mute", AT(-1), AT(0))),
                   "hold lagging");
    assert_string_equal(explanation(), "near is 50 bytes behind on users (1 ready of 2 needed; "
                                       "2 lagging, 1 unhydrated, 1 unknown)");
}

TEST(a_hold_gives_the_trend_and_a_time_to_ready_if_there_is_one)
{
    start(CUTOVER("allowed_lag = 1000;"));
    assert_false(ask_lagging("x", 0, 10000).has_trend);
    ask_lagging("x", 1000, 9500);
    assert_int_equal(ask_lagging("x", 2000, 9000).ready_in, 16000);
    expect_text(explanation(), "closing by 500 ms a second; ready in about 16s");
    ask_lagging("y", 2000, 5000);
    assert_int_equal(ask_lagging("y", 4000, 5040).ready_in, TIDEGATE_NONE);
    expect_text(explanation(), "slipping by 20 ms a second (");
}

TEST(readiness_must_hold_on_every_call_and_outranks_the_deadline)
{
    start(CUTOVER("allowed_lag = 0; settle = \"5s\"; timeout = \"6s\";"));
    expect_verdict(ask_lagging("x", 0, 0), "hold settling");
    expect_verdict(ask_lagging("x", 4000, NO_LAG), "hold unknown");
    assert_int_equal(ask_lagging("x", 5000, 0).ready_in, 5000);
    expect_verdict(ask_lagging("x", 9999, 0), "hold settling");
    expect_verdict(ask_lagging("x", 10000, 0), "commit ready");
}

TEST(a_failed_reading_holds_and_is_never_forced)
{
    const struct tidegate_cutover unread = {.unread = true};
    struct tidegate_verdict verdict;

    start(CUTOVER("timeout = \"1s\"; on_timeout = \"commit\";"));
    assert_int_equal(try_lagging(0, 0, unread, &verdict), TIDEGATE_OK);
    expect_verdict(verdict, "hold unknown");
    assert_int_equal(try_lagging(1000, 0, unread, &verdict), TIDEGATE_OK);
    expect_verdict(verdict, "rollback timeout");
    assert_false(verdict.forced);
    expect_text(audit_lines(), "the replicas could not be read (0 ready of 1 needed");
}

TEST(the_deadline_forces_only_enough_targets_and_never_a_manual_gate)
{
    struct tidegate_verdict verdict;

    start(CUTOVER("timeout = \"1s\"; on_timeout = \"commit\";"));
    ask_lagging("x", 500, NO_LAG);
    expect_verdict(ask_lagging("x", 1499, NO_LAG), "hold unknown");
    assert_true(ask_lagging("x", 1500, NO_LAG).forced);
    try_lagging(1500, 0, (struct tidegate_cutover){.id = "y", .has_started = true, .need = 2},
                &verdict);
    expect_verdict(verdict, "rollback timeout");

    reload(CUTOVER("timeout = \"1s\"; on_timeout = \"commit\"; approval = \"manual\";"));
    expect_verdict(ask_lagging("z", 2000, 0), "hold awaiting_approval");
    assert_int_equal(try_approve("z", NULL), TIDEGATE_OK);
    expect_verdict(ask_lagging("z", 3000, NO_LAG), "rollback timeout");
}

TEST(a_probe_records_nothing)
{
    const struct tidegate_cutover probing = {.probe = true};
    struct tidegate_verdict verdict;

    start(CUTOVER("settle = \"1s\";"));
    assert_int_equal(try_lagging(0, 0, probing, &verdict), TIDEGATE_OK);
    assert_int_equal(try_abort("x", NULL), TIDEGATE_NOT_FOUND);
    ask_lagging("x", 0, 0);
    try_lagging(500, NO_LAG, probing, &verdict);
    expect_verdict(verdict, "hold unknown");
    try_lagging(9000, 0, probing, &verdict);
    expect_verdict(verdict, "commit ready");
    assert_string_equal(audit_lines(), "");
    expect_metric("cutover_verdicts_total{gate='g',verdict='commit',reason='ready'}", 0);
    assert_int_equal(ask_lagging("x", 600, 0).ready_in, 400);
}

#define expect_refused(code, ...) expect_code((code), (struct tidegate_cutover){__VA_ARGS__})

static void expect_code(int code, struct tidegate_cutover cutover)
{
    struct tidegate_verdict verdict;

    assert_int_equal(try_cutover(0, cutover, &verdict), code);
    expect_verdict(verdict, "hold unknown");
}

TEST(a_bad_request_is_refused_and_holds)
{
    const struct tidegate_replica twins[] = {NEW("new", AT(0)), NEW("new", AT(0))};
    const struct tidegate_replica early[] = {REPLICA("new", TIDEGATE_TARGET, -1, AT(0))};
    struct tidegate_verdict verdict;

    start(CUTOVER(""));
    expect_refused(TIDEGATE_BAD_REQUEST, .id = "");
    expect_refused(TIDEGATE_BAD_REQUEST, .need = -1);
    expect_refused(TIDEGATE_BAD_REQUEST, .has_started = true, .started = -1);
    expect_refused(TIDEGATE_BAD_REQUEST, .replicas = twins, .replica_count = 2);
    expect_refused(TIDEGATE_BAD_REQUEST, .replicas = early, .replica_count = 1);
    expect_refused(TIDEGATE_TOO_LARGE, .replica_count = TIDEGATE_REPLICAS_MAX + 1);
    reload(REASSIGN(""));
    assert_int_equal(try_lagging(0, 0, (struct tidegate_cutover){0}, &verdict),
                     TIDEGATE_BAD_REQUEST);
    reload(MONITOR(""));
    assert_int_equal(try_lagging(0, 0, (struct tidegate_cutover){0}, &verdict), TIDEGATE_NOT_FOUND);
}

TEST(the_allowance_must_suit_the_unit_and_the_unit_the_host)
{
    start(CUTOVER(""));
    expect_verdict(ask_lagging("x", 0, 60001), "hold lagging");
    expect_verdict(ask_lagging("x", 0, 60000), "commit ready");
    expect_refusal(CUTOVER("unit = \"bytes\";"), "allowed_lag: is required unless");
    expect_refusal(CUTOVER("unit = \"offsets\"; allowed_lag = \"1s\";"), "not a duration");
    expect_refusal(CUTOVER("allowed_lag = -1;"), "allowed_lag");
    expect_refusal(CUTOVER("allowed_lag = 1.5;"), "allowed_lag");
    expect_refusal(CUTOVER("timeout = 5;"), "timeout");

    host.options.frontier_unit = TIDEGATE_BYTES;
    start(CUTOVER("unit = \"bytes\"; allowed_lag = 0;"));
    expect_refusal(CUTOVER(""), "must be \"bytes\" in this host");
}

TEST(near_misses_and_another_kinds_keys_are_refused)
{
    start(CUTOVER(""));
    expect_refusal(CUTOVER("") "gate = {};", "gates");
    expect_refusal(CUTOVER("") "router = {};", "routers");
    expect_refusal(CUTOVER("alowed_lag = 1;"), "allowed_lag");
    expect_refusal(CUTOVER("wait_for = \"all\";"), "wait_for: unknown key");
    expect_refusal(REASSIGN("settle = \"1s\";"), "settle: unknown key");
    expect_refusal("gates = { g = { kind = \"cutovr\"; }; };", "cutover");
    expect_refusal("gates = { g = {}; };", "kind");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_target_is_hydrated_past_its_snapshot_and_ready_within_the_allowance),
        RUN_TEST(the_furthest_outgoing_replica_sets_the_bar),
        RUN_TEST(an_unknown_or_old_reading_never_counts_as_caught_up),
        RUN_TEST(an_outgoing_replica_that_reports_nothing_holds_the_gate),
        RUN_TEST(one_outgoing_replicas_reading_does_not_stand_in_for_anothers),
        RUN_TEST(a_collection_that_the_outgoing_replicas_leave_out_needs_a_snapshot),
        RUN_TEST(with_no_outgoing_replica_each_collection_needs_a_snapshot),
        RUN_TEST(only_in_bytes_has_a_target_that_leads_diverged),
        RUN_TEST(a_diverged_target_is_not_ready_as_its_source_passes_and_is_never_forced),
        RUN_TEST(a_divergence_outlasts_the_targets_absence_a_failed_write_and_a_restart),
        RUN_TEST(past_the_cap_on_divergences_a_call_is_refused_until_a_cutover_ends),
        RUN_TEST(done_is_past_every_number),
        RUN_TEST(a_hold_cites_the_nearest_targets_worst_collection_and_counts_the_rest),
        RUN_TEST(a_hold_gives_the_trend_and_a_time_to_ready_if_there_is_one),
        RUN_TEST(readiness_must_hold_on_every_call_and_outranks_the_deadline),
        RUN_TEST(a_failed_reading_holds_and_is_never_forced),
        RUN_TEST(the_deadline_forces_only_enough_targets_and_never_a_manual_gate),
        RUN_TEST(a_probe_records_nothing),
        RUN_TEST(a_bad_request_is_refused_and_holds),
        RUN_TEST(the_allowance_must_suit_the_unit_and_the_unit_the_host),
        RUN_TEST(near_misses_and_another_kinds_keys_are_refused),
    };

    disk_install();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
