/* A maintenance gate, call by call. */
#include "support/disk.h"
#include "support/gates.h"
#include "support/runs.h"
#include "support/test.h"

#define NO "conflict"

TEST(each_call_in_each_state)
{
    /* By the stage reached, and then the stage whose call is made. */
    static const char *const answers[STAGE_COUNT][STAGE_COUNT] = {
        [ACCEPTED] = {[WORKING] = "running t0 [.]"},
        [WORKING] = {[WORKING] = "running t0 [.]", "running [o]"},
        [WORKED] = {[WORKED] = "running [o]", "publishing [o]"},
        [PUBLISHING] = {[PUBLISHING] = "publishing [o]",
                        "unresolved [o]",
                        "publishing h1 [o]",
                        "succeeded [o]"},
        [IN_DOUBT] = {[IN_DOUBT] = "unresolved [o]", "unresolved h1 [o]", "succeeded [o]"},
        [WALKED] = {[WALKED] = "unresolved h1 [o]", "succeeded [o]"},
        [SETTLED] = {[SETTLED] = "succeeded [o]"},
    };

    start_gate("");
    for (enum stage call = WORKING; call < STAGE_COUNT; call++)
        expect_run(enter("none", call), "not_found");
    for (enum stage stage = ACCEPTED; stage < STAGE_COUNT; stage++) {
        for (enum stage call = ABSENT; call < STAGE_COUNT; call++) {
            const char *id = text("%d-%d", stage, call);
            const char *expected = call <= ACCEPTED ? stage_answers[stage] : answers[stage][call];

            reach(id, stage);
            expect_run(enter(id, call), expected ? expected : NO);
            expect_run(lookup(id), expected ? expected : stage_answers[stage]);
            bool is_past_cancel = !strstr(lookup(id), "running") && !strstr(lookup(id), "accepted");
            assert_int_equal(!strcmp(cancel(id), NO), is_past_cancel);
            enter(id, SETTLED);
        }
    }
}

TEST(a_bad_request_names_its_cause_and_takes_no_id)
{
    const struct tidegate_work_unit twins[] = {{"t", 1}, {"t", 1}};

    start_gate("");
    expect_run(submit_as((struct tidegate_submission){
                   .id = "a", .resource = "r", .unit_count = 2, .units = twins}),
               "bad_request");
    expect_text(host.error.message, "given twice");
    expect_run(submit_as((struct tidegate_submission){
                   .id = "a", .resource = "r", .has_max_hold = true, .max_hold = 300001}),
               "bad_request");
    expect_text(host.error.message, "max_hold_ceiling");
    expect_run(submit("a", "r", "/"), "bad_request");
    expect_text(host.error.message, "negative");
    expect_run(submit("a", "", "1"), "bad_request");
    reach("a", WORKING);
    expect_run(report("a", "t0", 'H'), "bad_request");
    expect_run(submit("a", "r", "2"), NO);
    expect_run(submit("b", "other", "1"), "busy");
    expect_text(host.error.message, "\"a\"");
}

TEST(each_bound_defers_and_no_unit_starves)
{
    start_gate("max_hold = \"1s\"; max_run_bytes = 5; max_unit_bytes = 8;");
    submit("a", "r", "92341");
    expect_run(begin("a"), "running t1 [B....]");
    runs.now = 999;
    expect_run(report("a", "t1", 'u'), "running t2 [Bu...]");
    expect_run(report("a", "t2", 'f'), "failed [BufRR]");
    start(NULL);
    submit("elsewhere", "other", "12341");
    expect_run(begin("elsewhere"), "running t0 [.....]");
    cancel("elsewhere");
    submit("b", "r", "12381");
    expect_run(begin("b"), "running t3 [.....]");
    runs.now += 1000;
    expect_run(report("b", "t3", 'u'), "succeeded [HHHuH]");
    submit("c", "r", "12381");
    expect_run(begin("c"), "running t4 [.....]");
    expect_run(report("c", "t4", 'u'), "running t0 [....u]");
    expect_metric("maintenance_deferred_units_total{gate='g',reason='hold'}", 4);
    expect_metric("maintenance_units_total{gate='g',outcome='unchanged'}", 2);
    expect_metric("maintenance_hold_seconds_total{gate='g'}", 1);
    expect_metric("maintenance_runs{gate='g',state='failed'}", 1);
    expect_metric("maintenance_runs{gate='g',state='running'}", 1);
}

TEST(a_full_unresolved_list_names_its_resources)
{
    start_gate("max_unresolved = 2;");
    reach("a", IN_DOUBT);
    reach("b", IN_DOUBT);
    expect_run(submit("c", "other", "1"), NO);
    expect_text(host.error.message, "\"r\"");
    expect_metric("maintenance_unresolved{gate='g'}", 2);
    expect_run(resolve("a", "other", 1, 1, 1), "bad_request");
    expect_run(step_as((struct tidegate_run_event){
                   .op = TIDEGATE_RUN_RESOLVE, .id = "a", .resource = "r", .gone = true}),
               "unsettled [o]");
    reach("c", ACCEPTED);
}

static void walk(int limit, int page, int head, int carrier)
{
    const char *id = text("%d-%d-%d-%d", limit, page, head, carrier);
    int stride = limit < page ? limit : page;

    reach(id, IN_DOUBT);
    for (; head > stride; head -= stride)
        expect_run(resolve(id, "r", head, page, carrier),
                   text("unresolved h%d [o]", head - stride));
    expect_run(resolve(id, "r", head, page, carrier),
               carrier == 1 ? "succeeded [o]" : "failed [o]");
}

TEST(a_walk_skips_no_commit_and_believes_only_the_child)
{
    for (int limit = 1; limit <= 3; limit++) {
        start_gate(text("walk_limit = %d;", limit));
        for (int page = 1; page <= 4; page++)
            for (int head = 1; head <= 7; head++)
                walk(limit, page, head, 1);
        walk(limit, 4, 3, 2);
    }
    reach("a", IN_DOUBT);
    const struct tidegate_commit broken[] = {{"h3", "h2", NULL}, {"h1", "h0", runs.nonce}};
    expect_run(step_as((struct tidegate_run_event){.op = TIDEGATE_RUN_RESOLVE,
                                                   .id = "a",
                                                   .resource = "r",
                                                   .commit_count = 2,
                                                   .commits = broken}),
               "unresolved [o]");
    expect_run(resolve("a", "r", 0, 1, 0), "unresolved [o]");
}

TEST(only_the_hosts_calls_put_off_abandonment)
{
    start_gate("abandon_after = \"1s\";");
    reach("a", WORKING);
    runs.now = 999;
    expect_run(submit("b", "r", "1"), "busy");
    begin("a");
    runs.now = 1998;
    expect_run(submit("b", "r", "1"), "busy");
    runs.now = 1999;
    reach("b", PUBLISHING);
    expect_run(lookup("a"), "interrupted [.]");
    expect_run(begin("a"), NO);
    runs.now = 2999;
    expect_run(cancel("b"), NO);
    resolve("b", "r", 0, 1, 0);
    reach("c", ACCEPTED);
    expect_run(lookup("b"), "unresolved [o]");
}

TEST(a_host_that_dies_in_every_run_keeps_no_more_records)
{
    start_gate("keep_records = 2;");
    for (int run = 0; run < 3; run++) {
        reach(text("%d", run), WORKING);
        start(NULL);
    }
    expect_run(lookup("1"), "interrupted [.]");
    expect_run(submit("0", "r", "1"), "interrupted");
    expect_run(submit("0", "r", "2"), NO);
    expect_metric("maintenance_runs{gate='g',state='interrupted'}", 3);
}

TEST(records_are_capped_in_bytes)
{
    static struct tidegate_work_unit units[300];
    const char *padding = repeated("x", 4000);
    struct tidegate_submission large = {
        .id = "a", .resource = "r", .unit_count = 300, .units = units};

    for (size_t unit = 0; unit < COUNT_OF(units); unit++)
        units[unit].name = text("%zu%s", unit, padding);
    start_gate("");
    expect_run(submit_as(large), "too_large");
    large.unit_count = 250;
    for (int run = 0; run < 5; run++) {
        large.id = text("%d", run);
        submit_as(large);
        cancel(large.id);
    }
    expect_run(lookup("0"), "cancelled");
    expect_text(lookup("1"), "cancelled [..");
}

TEST(every_outcome_of_a_long_run_is_counted)
{
    static struct tidegate_work_unit units[1000];

    for (size_t unit = 0; unit < COUNT_OF(units); unit++)
        units[unit] =
            (struct tidegate_work_unit){text("t%zu", unit), unit % 255 != 0 && unit != 512};
    start_gate("max_unit_bytes = 0;");
    submit_as((struct tidegate_submission){
        .id = "a", .resource = "r", .unit_count = 1000, .units = units});
    begin("a");
    for (size_t unit = 0; unit < COUNT_OF(units); unit++)
        if (!units[unit].bytes)
            report("a", units[unit].name, 'u');
    expect_metric("maintenance_units_total{gate='g',outcome='unchanged'}", 5);
    expect_metric("maintenance_deferred_units_total{gate='g',reason='unit_bytes'}", 995);
}

TEST(a_peek_tells_a_live_run_from_a_dead_one_and_writes_nothing)
{
    start_gate("");
    reach("a", WORKING);
    struct tidegate *owner = host.library;
    host.library = NULL;
    assert_int_not_equal(try_start(NULL), TIDEGATE_OK);
    host.options.peek_state_dir = true;
    start(NULL);
    expect_run(lookup("a"), "running t0 [.]");
    expect_run(cancel("a"), "store_failed");
    tidegate_close(owner);
    disk_break(DISK_DEAD, 1, true);
    start(NULL);
    assert_false(disk_mend());
    expect_run(lookup("a"), "interrupted [.]");
}

TEST(a_reload_keeps_a_run_and_deletes_no_record)
{
    const char *without = "state_dir = \"state\";" MONITOR("");

    start_gate("");
    reach("a", WORKED);
    expect_refusal(without, "\"a\" is running");
    expect_refusal("state_dir = \"state\";" CUTOVER(""), "change its kind");
    expect_refusal("state_dir = \"other\"; gates = { g = { kind = \"maintenance\"; }; };",
                   "state_dir");
    reload(text(MAINTENANCE("plugin = \"%s\"; max_hold = \"1s\";"), CLASSIC_POLICY));
    expect_run(publish("a"), "publishing [o]");
    enter("a", IN_DOUBT);
    expect_refusal(without, "unresolved");
    enter("a", SETTLED);
    reload(without);
    expect_run(lookup("a"), "not_found");
    reload(MAINTENANCE(""));
    expect_run(lookup("a"), "succeeded [o]");
    reach("b", ACCEPTED);
}

TEST(a_pressed_monitor_keeps_a_run_from_starting_but_not_from_going_on)
{
    runs.now = 0;
    start(MAINTENANCE("monitor = \"m\";") MONITOR("busy = 50;"));
    expect_refusal(MAINTENANCE("monitor = \"m\";"), "no monitor \"m\"");
    reach("a", ACCEPTED);
    set_limit(0, 0, 1000, NULL);
    expect_run(begin("a"), "busy");
    expect_text(host.error.message, "is paused");
    expect_run(lookup("a"), "accepted [.]");
    runs.now = 1000;
    expect_run(begin("a"), "running t0 [.]");
    tick("m", 1000, 99);
    expect_run(report("a", "t0", 'u'), "succeeded [u]");
    reach("b", ACCEPTED);
    expect_run(begin("b"), "busy");
    expect_text(host.error.message, "sees overload");
}

TEST(an_override_is_overload_only_until_it_is_stale)
{
    start(MAINTENANCE("monitor = \"m\";") MONITOR("force_min_at = 90; stale_after = \"1s\";"));
    runs.now = 0;
    reach("a", ACCEPTED);
    tick_with("m", 0, (struct tidegate_readings){.override = {true, 95}});
    tick_with("m", 500, (struct tidegate_readings){.override = {true, 95}});
    tick_with("m", 1000, (struct tidegate_readings){.signal = {true, 0}});
    runs.now = 1499;
    expect_run(begin("a"), "busy");
    runs.now = 1500;
    expect_run(begin("a"), "running t0 [.]");
}

TEST(a_guard_is_overload_only_once_it_stops_the_work)
{
    struct tidegate_signal disk = {"disk", {true, 90}};
    const struct tidegate_readings readings = {
        .signal = {true, 1}, .signal_count = 1, .signals = &disk};

    start(MAINTENANCE("monitor = \"m\";") MONITOR("signals = { disk = { stop_at = 90; }; };"));
    reach("a", ACCEPTED);
    tick_with("m", 0, readings);
    expect_run(begin("a"), "busy");
    disk.reading.value = 89;
    tick_with("m", 0, readings);
    expect_run(begin("a"), "running t0 [.]");
}

TEST(a_gate_needs_a_store_and_a_hold_within_its_ceiling)
{
    start_gate("max_hold_ceiling = \"10s\";");
    expect_text(describe(), "max_hold = \"10s\"");
    expect_refusal(MAINTENANCE("max_hold = \"11s\"; max_hold_ceiling = \"10s\";"),
                   "must be at most max_hold_ceiling");
    assert_int_equal(try_start("gates = { g = { kind = \"maintenance\"; }; };"),
                     TIDEGATE_BAD_CONFIG);
    expect_text(host.error.message, "state_dir");
}

static struct tidegate_progress told;
static int told_result;

static int admit_anything(const struct tidegate_admission *admission,
                          struct tidegate_progress *progress, struct tidegate_error *refusal)
{
    (void)admission, (void)progress, (void)refusal;
    return told_result;
}

static int step_as_told(const struct tidegate_step *step, struct tidegate_progress *progress,
                        struct tidegate_error *refusal)
{
    (void)step, (void)refusal;
    *progress = told;
    return told_result;
}

static void tell(uint32_t run_state, int64_t unit)
{
    told = (struct tidegate_progress){.size = sizeof told, .state = run_state, .unit = unit};
}

TEST(a_failing_or_lying_policy_changes_no_record)
{
    static const struct tidegate_maintenance_calls calls = {sizeof calls, NULL, admit_anything,
                                                            step_as_told};
    static const struct tidegate_hook hook = {sizeof hook, TIDEGATE_MAINTENANCE_HOOK, &calls};

    puppet.hooks[1] = &hook;
    install_puppet();
    start_gate("");
    reach("doubt", IN_DOUBT);
    submit("a", "r", "11");
    begin("a");
    reload(PUPPET MAINTENANCE(""));
    expect_run(submit("b", "r", "1"), "policy_failed");
    for (int64_t unit = -2; unit <= 2; unit++) {
        tell(TIDEGATE_RUN_RUNNING, unit);
        expect_run(report("a", "t0", 'o'), "policy_failed");
    }
    tell(TIDEGATE_RUN_SUCCEEDED, TIDEGATE_NONE);
    expect_run(report("a", "t0", 'o'), "policy_failed");
    expect_run(resolve("doubt", "r", 1, 1, 0), "policy_failed");
    tell(TIDEGATE_RUN_FAILED, TIDEGATE_NONE);
    expect_run(finish("doubt", TIDEGATE_COMMITTED), "policy_failed");
    tell(TIDEGATE_RUN_UNSETTLED, TIDEGATE_NONE);
    expect_run(resolve("doubt", "r", 1, 1, 1), "policy_failed");
    tell(TIDEGATE_RUN_CANCELLED, TIDEGATE_NONE);
    expect_run(cancel("doubt"), "policy_failed");
    told_result = -1;
    expect_run(cancel("a"), "policy_failed");
    expect_run(lookup("a"), "running t0 [..]");
    expect_run(lookup("doubt"), "unresolved [o]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(each_call_in_each_state),
        RUN_TEST(a_bad_request_names_its_cause_and_takes_no_id),
        RUN_TEST(each_bound_defers_and_no_unit_starves),
        RUN_TEST(a_full_unresolved_list_names_its_resources),
        RUN_TEST(a_walk_skips_no_commit_and_believes_only_the_child),
        RUN_TEST(only_the_hosts_calls_put_off_abandonment),
        RUN_TEST(a_host_that_dies_in_every_run_keeps_no_more_records),
        RUN_TEST(records_are_capped_in_bytes),
        RUN_TEST(every_outcome_of_a_long_run_is_counted),
        RUN_TEST(a_peek_tells_a_live_run_from_a_dead_one_and_writes_nothing),
        RUN_TEST(a_reload_keeps_a_run_and_deletes_no_record),
        RUN_TEST(a_pressed_monitor_keeps_a_run_from_starting_but_not_from_going_on),
        RUN_TEST(an_override_is_overload_only_until_it_is_stale),
        RUN_TEST(a_guard_is_overload_only_once_it_stops_the_work),
        RUN_TEST(a_gate_needs_a_store_and_a_hold_within_its_ceiling),
        RUN_TEST(a_failing_or_lying_policy_changes_no_record),
    };

    disk_install();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
