/* An operator watches, overrules and questions a monitor. */
#include "support/test.h"

#include <pthread.h>
#include <stdatomic.h>

#define RANGE "limit = 1000; min_limit = 100; max_limit = 5000;"
#define OFF "monitors = { m = { " RANGE " }; };"

enum {
    CALM = 0,
    STEADY = 10,
    OVERLOADED = 99,
    TICKS_KEPT = 1024,
    ACTIONS_KEPT = 64,
};

TEST(an_operator_outranks_every_rule)
{
    const char *const files[] = {CLASSIC_MONITOR(RANGE "force_min_at = 1; stale_after = \"1s\";"),
                                 CLASSIC_MONITOR(RANGE "observe = true;"), OFF};
    const int64_t limits[] = {0, 7, 3000, INT64_MAX};

    for (size_t index = 0; index < COUNT_OF(files) * COUNT_OF(limits); index++) {
        int64_t limit = limits[index % COUNT_OF(limits)];

        start(files[index / COUNT_OF(limits)]);
        set_limit(0, limit, UNTIL_RESUMED, NULL);
        expect_metric("monitor_limit{monitor='m'}", (double)limit);
        expect_metric("monitor_manual{monitor='m'}", 1);
        expect_pace(tick("m", 1, CALM), "manual", limit);
        expect_pace(tick("m", 2, OVERLOADED), "manual", limit);
        expect_pace(tick_with("m", 3, (struct tidegate_readings){.override = {true, 5}}), "manual",
                    limit);
        expect_pace(tick("m", INT64_MAX, NO_SIGNAL), "manual", limit);
        expect_metric("monitor_ticks_total{monitor='m',action='manual'}", 4);
    }
}

TEST(pacing_goes_on_from_the_operators_limit_within_its_bounds)
{
    const int64_t set_and_resumed[][2] = {{0, 100}, {3000, 3000}, {9000, 5000}};

    start(CLASSIC_MONITOR(RANGE));
    for (size_t index = 0; index < COUNT_OF(set_and_resumed); index++) {
        set_limit(0, set_and_resumed[index][0], UNTIL_RESUMED, NULL);
        tick("m", 0, OVERLOADED);
        resume(0, NULL);
        expect_metric("monitor_manual{monitor='m'}", 0);
        expect_pace(tick("m", 0, STEADY), "hold", set_and_resumed[index][1]);
    }
}

TEST(a_monitor_that_does_not_enforce_resumes_at_its_static_limit)
{
    start(OFF);
    set_limit(0, 3000, UNTIL_RESUMED, NULL);
    resume(1, NULL);
    assert_int_equal(monitor_status(1).limit, 1000);
    reload(CLASSIC_MONITOR(RANGE));
    expect_pace(tick("m", 2, STEADY), "hold", 1000);
}

TEST(resuming_what_nobody_set_does_nothing)
{
    start(CLASSIC_MONITOR(RANGE));
    tick("m", 0, CALM);
    resume(1, "just in case");
    expect_pace(tick("m", 2, STEADY), "hold", 1500);
    assert_string_equal(history(), "0 up 1500\n2 hold 1500\n");
}

TEST(a_limit_expires_at_the_millisecond)
{
    start(CLASSIC_MONITOR(RANGE));
    set_limit(1000, 2000, 500, "backup");
    expect_pace(tick("m", 1499, CALM), "manual", 2000);
    assert_int_equal(monitor_status(1499).remaining, 1);
    expect_pace(tick("m", 1500, CALM), "up", 2500);
    assert_string_equal(history(), "1000 set_limit 2000 for 500: backup\n"
                                   "1499 manual 2000\n"
                                   "1500 expire 2000: backup\n"
                                   "1500 up 2500\n");
}

TEST(expiry_counts_only_time_that_goes_forward)
{
    start(CLASSIC_MONITOR(RANGE));
    set_limit(1000, 0, 500, NULL);
    assert_int_equal(monitor_status(1200).remaining, 300);
    assert_int_equal(monitor_status(0).remaining, 300);
    assert_int_equal(monitor_status(TIDEGATE_NOW).remaining, 300);
    assert_int_equal(monitor_status(300).limit, 100);

    set_limit(300, 0, INT64_MAX, NULL);
    expect_pace(tick("m", INT64_MAX, CALM), "manual", 0);
}

TEST(a_new_limit_replaces_the_last_ones_expiry)
{
    start(CLASSIC_MONITOR(RANGE));
    set_limit(0, 200, 100, NULL);
    set_limit(50, 300, 100, NULL);
    expect_pace(tick("m", 149, CALM), "manual", 300);
    set_limit(149, 400, UNTIL_RESUMED, NULL);
    expect_pace(tick("m", 9999, CALM), "manual", 400);
}

TEST(a_limit_and_its_timer_outlive_reloads_and_swaps)
{
    start(CLASSIC_MONITOR(RANGE));
    set_limit(0, 4000, 1000, "migration");
    install_puppet();
    reload(PUPPET OFF);
    expect_refusal(CLASSIC_MONITOR("oops = 1;"), "unknown key");
    reload(CLASSIC_MONITOR("max_limit = 2000;"));
    expect_pace(tick("m", 999, STEADY), "manual", 4000);
    assert_string_equal(monitor_status(999).reason, "migration");
    expect_pace(tick("m", 1000, STEADY), "hold", 2000);
}

TEST(with_no_state_dir_a_limit_ends_with_its_monitor_or_its_host)
{
    start(CLASSIC_MONITOR(RANGE));
    set_limit(0, 0, UNTIL_RESUMED, NULL);
    assert_false(monitor_status(0).durable);
    start(NULL);
    expect_pace(tick("m", 0, STEADY), "hold", 1000);

    set_limit(0, 0, UNTIL_RESUMED, NULL);
    reload(CLASSIC "monitors = { other = {}; };");
    assert_int_equal(try_set_limit(0, 1, UNTIL_RESUMED, NULL), TIDEGATE_NOT_FOUND);
    assert_int_equal(try_resume(0, NULL), TIDEGATE_NOT_FOUND);
    reload(CLASSIC_MONITOR(RANGE));
    assert_string_equal(history(), "");
}

TEST(a_bad_call_changes_nothing)
{
    const char *longest = repeated("x", TIDEGATE_REASON_MAX);

    start(CLASSIC_MONITOR(RANGE));
    set_limit(0, 7, UNTIL_RESUMED, longest);
    assert_int_equal(try_set_limit(0, -1, UNTIL_RESUMED, NULL), TIDEGATE_BAD_REQUEST);
    assert_int_equal(try_set_limit(0, 1, -1, NULL), TIDEGATE_BAD_REQUEST);
    assert_int_equal(try_set_limit(0, 1, UNTIL_RESUMED, "caf\xE9"), TIDEGATE_BAD_REQUEST);
    assert_int_equal(try_set_limit(0, 1, UNTIL_RESUMED, text("%sx", longest)), TIDEGATE_TOO_LARGE);
    assert_int_equal(try_resume(0, "caf\xE9"), TIDEGATE_BAD_REQUEST);
    assert_int_equal(try_resume(0, text("%sx", longest)), TIDEGATE_TOO_LARGE);
    assert_string_equal(history(), text("0 set_limit 7: %s\n", longest));
    assert_string_equal(monitor_status(0).reason, longest);
}

TEST(a_reason_is_kept_as_given_and_shown_on_one_line)
{
    static const char reason[] = "caf\xC3\xA9 \"%s\"\nerror: forged\x1B[2J";

    start(CLASSIC_MONITOR(RANGE));
    *host.log = '\0';
    set_limit(0, 0, UNTIL_RESUMED, reason);
    struct tidegate_monitor_status status = monitor_status(0);
    assert_string_equal(status.reason, reason);
    expect_text(status.why, "caf\xC3\xA9 \"%s\"");
    assert_null(strpbrk(status.why, "\n\x1B"));
    assert_int_equal(count_lines(host.log), 1);
    expect_no_text(host.log, "\x1B");
}

static void expect_why(int64_t now, const char *action, const char *why)
{
    struct tidegate_monitor_status status = monitor_status(now);

    assert_string_equal(tidegate_action_name(status.action), action);
    expect_text(status.why, why);
}

TEST(status_says_why_the_limit_is_what_it_is)
{
    start(OFF);
    expect_why(0, "off", "enabled = false");
    reload(CLASSIC_MONITOR(RANGE "observe = true;"));
    tick("m", 0, CALM);
    expect_why(0, "observe", "observing only; pacing would give 1500, rising");
    reload(CLASSIC_MONITOR(RANGE "force_min_at = 5; stale_after = \"1m\";"));
    tick("m", 0, OVERLOADED);
    expect_why(0, "down", "(signal 99, busy 50)");
    tick_with("m", 0, (struct tidegate_readings){.override = {true, 5}});
    expect_why(0, "force_min", "the override reached force_min_at (5)");
    tick("m", 2000, NO_SIGNAL);
    expect_why(2000, "unavailable", "holding: no signal for 2s");
    tick("m", 60000, NO_SIGNAL);
    expect_why(60000, "unavailable", "no signal for 1m00s, so at most 1000");
    assert_true(monitor_status(60000).stale);
    set_limit(60000, 0, 90000, "incident");
    expect_why(120000, "manual", "paused by an operator for another 30s: incident");
    expect_why(150000, "unavailable", "going on from an operator's limit");
}

TEST(status_does_not_credit_a_moved_limit_to_the_last_tick)
{
    start(CLASSIC_MONITOR(RANGE "observe = true;"));
    tick("m", 0, OVERLOADED);
    reload(CLASSIC_MONITOR(RANGE));
    assert_int_equal(monitor_status(0).limit, 1000);
    assert_string_equal(monitor_status(0).why, "set by a reload; no tick since");

    tick("m", 0, CALM);
    reload(CLASSIC_MONITOR(RANGE));
    expect_why(0, "up", "rising");
    reload(CLASSIC_MONITOR("max_limit = 700;"));
    assert_string_equal(monitor_status(0).why, "set by a reload; no tick since");
    tick("m", 0, CALM);
    expect_why(0, "up", "at the ceiling");
}

TEST(ticks_push_out_old_ticks_but_never_an_action)
{
    start(CLASSIC_MONITOR(RANGE));
    set_limit(0, 2000, UNTIL_RESUMED, "first");
    resume(0, "second");
    for (int64_t now = 1; now <= 3000; now++)
        tick("m", now, STEADY);

    const char *entries = history();
    const char *oldest = "0 set_limit 2000: first\n0 resume 2000: second\n1977 hold 2000\n";
    assert_int_equal(count_lines(entries), 2 + TICKS_KEPT);
    assert_memory_equal(entries, oldest, strlen(oldest));
    expect_text(entries, "2999 hold 2000\n3000 hold 2000\n");
}

TEST(history_keeps_the_newest_actions_in_order_among_the_ticks)
{
    start(CLASSIC_MONITOR(RANGE));
    for (int64_t now = 0; now < 100; now++) {
        set_limit(now, now, UNTIL_RESUMED, "step");
        tick("m", now, CALM);
    }
    const char *entries = history();
    assert_int_equal(count_lines(entries), 100 + ACTIONS_KEPT);
    expect_text(entries, "34 manual 34\n35 manual 35\n36 set_limit 36: step\n36 manual 36\n");
    expect_text(entries, "98 manual 98\n99 set_limit 99: step\n99 manual 99\n");
}

static void expect_readings(void *monitor, const struct tidegate_history_entry *entry)
{
    assert_true(entry->readings->signal.known && entry->readings->signal.value == 0);
    assert_true(entry->readings->used.known && entry->readings->used.value == 12.5);
    assert_false(entry->readings->override.known || entry->readings->demand.known);
    assert_int_equal(entry->pace->would, 1500);
    /* No lock is held, so a visitor may call back. */
    const struct tidegate_manual_limit pause = {.size = sizeof pause};
    assert_int_equal(tidegate_monitor_set_limit(monitor, 0, &pause, NULL), TIDEGATE_OK);
}

TEST(history_gives_a_ticks_readings_and_decision)
{
    start(CLASSIC_MONITOR(RANGE "observe = true;"));
    tick_with("m", 0, (struct tidegate_readings){.signal = {true, 0}, .used = {true, 12.5}});
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    assert_int_equal(tidegate_monitor_history(monitor, 0, expect_readings, monitor, NULL), 0);
    tidegate_monitor_close(monitor);
    assert_string_equal(history(), "0 observe 1000\n0 set_limit 0: \n");
}

static atomic_bool stopping;
static atomic_uint faults;
static atomic_uint ticks;

static void *keep_ticking(void *monitor)
{
    const struct tidegate_readings readings = {.size = sizeof readings, .signal = {true, CALM}};
    struct tidegate_pace pace = {.size = sizeof pace};

    for (; !stopping; ticks++) {
        faults += tidegate_monitor_tick(monitor, 0, &readings, &pace, NULL) != TIDEGATE_OK;
        faults += (pace.action == TIDEGATE_MANUAL) != (pace.limit == 0);
        sched_yield();
    }
    return NULL;
}

/* Between a pause and its resume no tick may answer otherwise. */
static void check_order(void *context, const struct tidegate_history_entry *entry)
{
    uint32_t *last_event = context;

    if (entry->event != TIDEGATE_EVENT_TICK)
        *last_event = entry->event;
    else if (*last_event != TIDEGATE_EVENT_TICK)
        faults += (*last_event == TIDEGATE_EVENT_SET_LIMIT) != (entry->limit == 0);
}

static void *keep_asking(void *monitor)
{
    struct tidegate_monitor_status status = {.size = sizeof status};

    while (!stopping) {
        uint32_t last_event = TIDEGATE_EVENT_TICK;

        faults += tidegate_monitor_history(monitor, 0, check_order, &last_event, NULL) != 0;
        faults += tidegate_monitor_status(monitor, 0, &status, NULL) != TIDEGATE_OK;
        faults += (status.limit == 0) != !strcmp(status.reason, "pause");
        sched_yield();
    }
    return NULL;
}

/* A monitor that comes and goes is read from the store each time. */
static void *keep_reloading(void *unused)
{
    static const char *const files[] = {
        "state_dir = \"state\";" CLASSIC_MONITOR(RANGE),
        "state_dir = \"state\"; monitors = { passing = {}; m = { enabled = true; }; };" PUPPET,
    };

    for (size_t round = 0; !stopping; round++) {
        const char *file = files[round % COUNT_OF(files)];

        faults += tidegate_reload_bytes(host.library, file, strlen(file), NULL) != TIDEGATE_OK;
        sched_yield();
    }
    return unused;
}

TEST(a_pause_is_one_instant_for_threads_that_tick_ask_and_reload)
{
    void *(*const jobs[])(void *) = {keep_ticking, keep_ticking, keep_asking, keep_reloading};
    pthread_t threads[COUNT_OF(jobs)];

    install_puppet();
    start("state_dir = \"state\";" CLASSIC_MONITOR(RANGE));
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    for (size_t index = 0; index < COUNT_OF(jobs); index++)
        assert_int_equal(pthread_create(&threads[index], NULL, jobs[index], monitor), 0);
    for (int round = 0; round <= ACTIONS_KEPT; round++) {
        faults +=
            (round % 2 ? try_resume(0, "go") : try_set_limit(0, 0, UNTIL_RESUMED, "pause")) != 0;
        for (unsigned before = ticks; ticks == before;)
            sched_yield();
    }
    stopping = true;
    for (size_t index = 0; index < COUNT_OF(jobs); index++)
        pthread_join(threads[index], NULL);
    tidegate_monitor_close(monitor);

    assert_int_equal(faults, 0);
    start(NULL);
    assert_int_equal(count_lines(history()), ACTIONS_KEPT);
    expect_pace(tick("m", 0, CALM), "manual", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(an_operator_outranks_every_rule),
        RUN_TEST(pacing_goes_on_from_the_operators_limit_within_its_bounds),
        RUN_TEST(a_monitor_that_does_not_enforce_resumes_at_its_static_limit),
        RUN_TEST(resuming_what_nobody_set_does_nothing),
        RUN_TEST(a_limit_expires_at_the_millisecond),
        RUN_TEST(expiry_counts_only_time_that_goes_forward),
        RUN_TEST(a_new_limit_replaces_the_last_ones_expiry),
        RUN_TEST(a_limit_and_its_timer_outlive_reloads_and_swaps),
        RUN_TEST(with_no_state_dir_a_limit_ends_with_its_monitor_or_its_host),
        RUN_TEST(a_bad_call_changes_nothing),
        RUN_TEST(a_reason_is_kept_as_given_and_shown_on_one_line),
        RUN_TEST(status_says_why_the_limit_is_what_it_is),
        RUN_TEST(status_does_not_credit_a_moved_limit_to_the_last_tick),
        RUN_TEST(ticks_push_out_old_ticks_but_never_an_action),
        RUN_TEST(history_keeps_the_newest_actions_in_order_among_the_ticks),
        RUN_TEST(history_gives_a_ticks_readings_and_decision),
        RUN_TEST(a_pause_is_one_instant_for_threads_that_tick_ask_and_reload),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
