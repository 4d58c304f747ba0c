/* What a policy is given, what it keeps across swaps, and what happens when it goes wrong. */
#include "support/test.h"

static struct tidegate_decision next_decision;
static int next_result;
static struct tidegate_tick last_tick;
static struct tidegate_readings last_readings;

static int decide_as_told(const struct tidegate_tick *given, struct tidegate_decision *decision)
{
    last_tick = *given;
    last_readings = *given->readings;
    decision->action = next_decision.action;
    decision->limit = next_decision.limit;
    return next_result;
}

static void start_obedient(const char *keys)
{
    puppet.calls.decide = decide_as_told;
    install_puppet();
    start(text(PUPPET MONITOR("limit = 500; max_limit = 900; %s"), keys));
}

static struct tidegate_pace answer(int result, uint32_t action, int64_t limit, double signal)
{
    next_result = result;
    next_decision = (struct tidegate_decision){.action = action, .limit = limit};
    return tick("m", TIDEGATE_NOW, signal);
}

TEST(a_failing_policy_holds_the_limit_and_the_average_and_is_logged_once)
{
    start_obedient("");
    expect_pace(answer(TIDEGATE_OK, TIDEGATE_UP, 600, 10), "up", 600);
    struct tidegate_pace pace = answer(TIDEGATE_POLICY_FAILED, TIDEGATE_UP, 700, 20);
    expect_pace(pace, "unavailable", 600);
    assert_true(pace.smoothed.value == 10);
    expect_text(host.log, "error: monitor m: its policy failed");
    expect_text(monitor_status(TIDEGATE_NOW).why, "holding: the policy failed");

    host.log[0] = '\0';
    expect_pace(answer(-1, TIDEGATE_DOWN, 100, 20), "unavailable", 600);
    assert_string_equal(host.log, "");
    expect_metric("monitor_policy_failures_total{monitor='m'}", 2);
    expect_pace(answer(TIDEGATE_OK, TIDEGATE_DOWN, 550, 20), "down", 550);
}

TEST(an_impossible_answer_is_a_failure_and_a_wild_one_is_bounded)
{
    start_obedient("");
    expect_pace(answer(TIDEGATE_OK, TIDEGATE_UP, 499, 1), "unavailable", 500);
    expect_pace(answer(TIDEGATE_OK, TIDEGATE_DOWN, 501, 1), "unavailable", 500);
    expect_pace(answer(TIDEGATE_OK, TIDEGATE_HOLD, 501, 1), "unavailable", 500);
    expect_pace(answer(TIDEGATE_OK, TIDEGATE_MANUAL, 500, 1), "unavailable", 500);
    expect_pace(answer(TIDEGATE_OK, UINT32_MAX, 500, 1), "unavailable", 500);
    expect_metric("monitor_policy_failures_total{monitor='m'}", 5);
    expect_pace(answer(TIDEGATE_OK, TIDEGATE_UP, INT64_MAX, 1), "up", 900);
    expect_pace(answer(TIDEGATE_OK, TIDEGATE_DOWN, INT64_MIN, 1), "down", 100);
}

TEST(a_policy_is_given_clean_readings_and_the_time_since_the_last_signal)
{
    const struct tidegate_readings readings = {
        .signal = {true, 30}, .used = {true, 12}, .demand = {true, -5}};

    start_obedient("smoothing = \"2s\";");
    next_result = TIDEGATE_OK;
    next_decision = (struct tidegate_decision){.limit = 500};
    tick("m", 5000, 10);
    assert_int_equal(last_tick.elapsed, 0);
    tick("m", 6000, NO_SIGNAL);
    tick_with("m", 7000, readings);
    assert_int_equal(last_tick.elapsed, 2000);
    assert_true(last_tick.smoothed == 20 && last_readings.used.value == 12);
    assert_false(last_readings.demand.known);
    assert_null(last_tick.scratch);
}

/* Each tick raises the limit by how many ticks scratch remembers, this one included. */
static int count_in_scratch(const struct tidegate_tick *given, struct tidegate_decision *decision)
{
    decision->action = TIDEGATE_UP;
    decision->limit += ++*(int64_t *)given->scratch;
    return TIDEGATE_OK;
}

static int64_t count_after_swap(void)
{
    install_puppet();
    reload(PUPPET MONITOR("max_limit = 20000;"));
    int64_t before = tick("m", 0, NO_SIGNAL).limit;
    return tick("m", 0, 0).limit - before;
}

TEST(scratch_outlives_a_swap_only_while_name_layout_and_size_stay)
{
    start(MONITOR(""));
    puppet.calls.decide = count_in_scratch;
    puppet.monitor.scratch_layout = "first";
    puppet.monitor.scratch_size = 8;
    assert_int_equal(count_after_swap(), 1);
    puppet.policy.version = "2";
    assert_int_equal(count_after_swap(), 2);
    expect_refusal(PUPPET MONITOR("oops = 1;"), "unknown key");
    assert_int_equal(count_after_swap(), 3);

    puppet.monitor.scratch_layout = "second";
    assert_int_equal(count_after_swap(), 1);
    puppet.monitor.scratch_layout = "first";
    assert_int_equal(count_after_swap(), 1);
    puppet.monitor.scratch_size = 16;
    assert_int_equal(count_after_swap(), 1);
    puppet.policy.name = "another";
    assert_int_equal(count_after_swap(), 1);
}

static int add_1_and_10(const struct tidegate_tick *given, struct tidegate_decision *decision)
{
    (void)decision;
    given->metrics[0] += 1;
    given->metrics[1] += 10;
    return TIDEGATE_OK;
}

TEST(a_policys_metric_follows_its_name_across_a_swap)
{
    static const struct tidegate_metric first[] = {
        TIDEGATE_METRIC("old", TIDEGATE_GAUGE, "Goes."),
        TIDEGATE_METRIC("kept_total", TIDEGATE_COUNTER, "Moves."),
        {0},
    };
    static const struct tidegate_metric second[] = {
        TIDEGATE_METRIC("kept_total", TIDEGATE_COUNTER, "Two\nlines, one \\."),
        TIDEGATE_METRIC("new", TIDEGATE_GAUGE, "Comes."),
        {0},
    };

    puppet.calls.decide = add_1_and_10;
    puppet.monitor.metrics = first;
    install_puppet();
    start(PUPPET MONITOR(""));
    tick("m", 0, 0);
    puppet.monitor.metrics = second;
    install_puppet();
    reload(NULL);
    expect_metric("policy_puppet_kept_total{monitor='m'}", 10);
    expect_metric("policy_puppet_new{monitor='m'}", 0);
    assert_false(has_metric("policy_puppet_old{monitor='m'}"));
    expect_text(keep(tidegate_metrics_text(host.library)), "kept_total Two\\nlines, one \\\\.\n");

    puppet.policy.name = "another";
    install_puppet();
    reload(NULL);
    expect_metric("policy_another_kept_total{monitor='m'}", 0);
}

static int prepare_by_name(struct tidegate_prepare *prepare, const struct tidegate_bounds *bounds)
{
    (void)bounds;
    prepare->warn(prepare, NULL, "seen");
    if (!strcmp(prepare->name, "silent"))
        return 42;
    if (!strcmp(prepare->name, "greedy"))
        return prepare->allocate(prepare, SIZE_MAX) ? TIDEGATE_OK : TIDEGATE_NO_MEMORY;
    if (!prepare->defines(prepare, "monitors", "m"))
        (void)prepare->refuse(prepare, NULL, "needs\nm");
    return TIDEGATE_OK;
}

TEST(a_policy_may_refuse_a_file_and_its_warnings_then_go_unlogged)
{
    puppet.calls.prepare = prepare_by_name;
    install_puppet();
    start(MONITOR(""));
    expect_refusal(PUPPET "monitors = { silent = {}; };", "refused with code 42 and no reason");
    expect_refusal(PUPPET "monitors = { a = {}; };", "test.conf:2: monitors.a: needs\\nm");
    assert_int_equal(try_reload(PUPPET "monitors = { greedy = {}; };"), TIDEGATE_NO_MEMORY);
    expect_no_text(host.log, "seen");
    reload(PUPPET "monitors = { a = {}; m = {}; };");
    expect_text(host.log, "warning: test.conf:2: monitors.a: seen");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_failing_policy_holds_the_limit_and_the_average_and_is_logged_once),
        RUN_TEST(an_impossible_answer_is_a_failure_and_a_wild_one_is_bounded),
        RUN_TEST(a_policy_is_given_clean_readings_and_the_time_since_the_last_signal),
        RUN_TEST(scratch_outlives_a_swap_only_while_name_layout_and_size_stay),
        RUN_TEST(a_policys_metric_follows_its_name_across_a_swap),
        RUN_TEST(a_policy_may_refuse_a_file_and_its_warnings_then_go_unlogged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
