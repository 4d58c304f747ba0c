/* A host that calls wrongly gets a refusal that names its mistake, and changes nothing. */
#include "support/routers.h"
#include "support/runs.h"
#include "support/test.h"

static struct tidegate_error error;

static void expect_mistake(int result, const char *words)
{
    assert_int_equal(result, TIDEGATE_BAD_REQUEST);
    expect_text(error.message, words);
    *error.message = '\0';
}

static int try_open(struct tidegate_options options)
{
    options.size = sizeof options;
    assert_null(tidegate_open(&options, &error));
    return error.code;
}

TEST(options)
{
    const struct tidegate_host_group unnamed = {sizeof unnamed, "Host"};
    const struct tidegate_host_group unsized = {0};
    const struct tidegate_shared_memory memory = {0};

    expect_mistake(try_open((struct tidegate_options){0}), "path");
    expect_mistake(try_open((struct tidegate_options){.config_path = ""}), "path");
    expect_mistake(try_open((struct tidegate_options){.config_path = "a", .host_group = &unnamed}),
                   "lower-case name");
    expect_mistake(try_open((struct tidegate_options){.config_path = "a", .host_group = &unsized}),
                   "tidegate_host_group");
    expect_mistake(
        try_open((struct tidegate_options){.config_path = "a", .shared_memory = &memory}),
        "tidegate_shared_memory");
}

TEST(a_monitors_structs_with_no_size)
{
    struct tidegate_readings readings = {sizeof readings, .signal = {true, 99}};
    struct tidegate_pace pace = {sizeof pace};

    start(MONITOR(""));
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    expect_mistake(tidegate_monitor_tick(monitor, 0, &(struct tidegate_readings){0}, &pace, &error),
                   "tidegate_readings");
    expect_mistake(tidegate_monitor_tick(monitor, 0, &readings, &(struct tidegate_pace){0}, &error),
                   "tidegate_pace");
    expect_mistake(
        tidegate_monitor_set_limit(monitor, 0, &(struct tidegate_manual_limit){0}, &error),
        "tidegate_manual_limit");
    expect_mistake(
        tidegate_monitor_status(monitor, 0, &(struct tidegate_monitor_status){0}, &error),
        "tidegate_monitor_status");
    assert_int_equal(tidegate_status(host.library, &(struct tidegate_status){0}),
                     TIDEGATE_BAD_REQUEST);
    assert_string_equal(history(), "");
}

TEST(a_gates_and_a_routers_structs_with_no_size)
{
    const struct tidegate_cutover cutover = {sizeof cutover, .id = "x"};
    const struct tidegate_reassignment event = {sizeof event};
    struct tidegate_verdict verdict = {sizeof verdict};
    struct tidegate_partition partition = {sizeof partition};

    start_router(ROUTER(A_AND_B));
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    expect_mistake(
        tidegate_cutover_decide(gate, 0, &(struct tidegate_cutover){0}, &verdict, &error),
        "tidegate_cutover");
    assert_int_equal(verdict.ruling, TIDEGATE_CUTOVER_HOLD);
    expect_mistake(
        tidegate_cutover_decide(gate, 0, &cutover, &(struct tidegate_verdict){0}, &error),
        "tidegate_verdict");
    expect_mistake(
        tidegate_cutover_abort(gate, 0, "x", NULL, &(struct tidegate_verdict){0}, &error),
        "tidegate_verdict");
    expect_mistake(tidegate_reassign(gate, &(struct tidegate_reassignment){0}, &partition, &error),
                   "tidegate_reassignment");
    expect_mistake(tidegate_reassign(gate, &event, &(struct tidegate_partition){0}, &error),
                   "tidegate_partition");
    expect_mistake(tidegate_router_route(routing.router, 0, NULL, NULL, NULL,
                                         &(struct tidegate_route){0}, &error),
                   "tidegate_route");
}

TEST(a_runs_calls)
{
    const struct tidegate_maintainer idle = {sizeof idle};
    const struct tidegate_submission submission = {sizeof submission, "b", "r"};
    const struct tidegate_run *run = NULL;

    start_gate("");
    reach("a", IN_DOUBT);
    struct tidegate_gate *gate = tidegate_gate_open(host.library, "g");
    expect_mistake(tidegate_run_submit(gate, 0, &(struct tidegate_submission){0}, &run, &error),
                   "tidegate_submission");
    expect_mistake(tidegate_run_step(gate, 0, &(struct tidegate_run_event){0}, &run, &error),
                   "tidegate_run_event");
    expect_mistake(tidegate_settle(gate, &(struct tidegate_maintainer){0}, &error),
                   "tidegate_maintainer");
    expect_mistake(tidegate_settle(gate, &idle, &error), "lacks read_history");
    expect_mistake(tidegate_maintain(gate, &idle, &submission, &run, &error), "lacks one");
    expect_run(submit_as((struct tidegate_submission){
                   .id = "b", .resource = "r", .has_max_hold = true, .max_hold = -1}),
               "bad_request");
    expect_run(step_as((struct tidegate_run_event){.op = UINT32_MAX, .id = "a"}), "bad_request");
    expect_run(step_as((struct tidegate_run_event){.op = TIDEGATE_RUN_RESOLVE,
                                                   .id = "a",
                                                   .resource = "r",
                                                   .gone = true,
                                                   .commit_count = 1,
                                                   .commits = &(struct tidegate_commit){"h1"}}),
               "bad_request");
    expect_run(lookup("a"), stage_answers[IN_DOUBT]);
    expect_run(lookup("b"), "not_found");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(options),
        RUN_TEST(a_monitors_structs_with_no_size),
        RUN_TEST(a_gates_and_a_routers_structs_with_no_size),
        RUN_TEST(a_runs_calls),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
