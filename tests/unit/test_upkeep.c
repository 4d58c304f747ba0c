/* What fails for a while, and a system clock that steps. */
#include "support/disk.h"
#include "support/gates.h"
#include "support/test.h"

#include <pthread.h>
#include <time.h>

#define DURABLE "state_dir = \"state\";"
#define PACED DURABLE CLASSIC_MONITOR("limit = 1000; max_limit = 5000;")
#define LATE "plugin = \"./late.so\";" MONITOR("")

#define MINUTE INT64_C(60000)
#define HOUR (60 * MINUTE)
/* Longer than any wait before a retry. */
#define A_WHILE (MINUTE + 1)

static _Atomic int64_t monotonic = HOUR;
static _Atomic int64_t wall = INT64_C(1800000000000);

/* The library gets this in place of libc's, so time stands still unless a test moves it. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int64_t now = clock_id == CLOCK_REALTIME ? wall : monotonic;

    *tp = (struct timespec){now / 1000, now % 1000 * 1000000};
    return 0;
}

static void pass(int64_t milliseconds)
{
    monotonic += milliseconds;
    wall += milliseconds;
}

static bool upkeep_later(void)
{
    pass(A_WHILE);
    return tidegate_upkeep(host.library);
}

static const int64_t steps[] = {5 * HOUR, -5 * HOUR};

TEST(a_pause_after_a_step_is_stored_with_the_right_time)
{
    for (size_t index = 0; index < COUNT_OF(steps); index++) {
        start(PACED);
        tick("m", TIDEGATE_NOW, 0);
        wall += steps[index];
        set_limit(TIDEGATE_NOW, 0, 30 * MINUTE, "drill");
        expect_text(history(), text("%lld set_limit 0", (long long)wall));
        pass(10 * MINUTE);
        start(NULL);
        expect_pace(tick("m", TIDEGATE_NOW, 0), "manual", 0);
        assert_int_equal(monitor_status(TIDEGATE_NOW).remaining, 20 * MINUTE);
    }
}

TEST(a_step_moves_no_timer_and_a_restart_agrees_with_it)
{
    for (int round = 0; round < 20; round++) {
        bool has_upkeep = round % 2;
        int64_t left = HOUR;

        host.options.uses_library_clock = true;
        start(PACED);
        set_limit(TIDEGATE_NOW, 0, left, NULL);
        for (int move = 0; move < 10; move++) {
            int64_t passed = random_between(1, MINUTE);

            pass(passed);
            left -= passed;
            wall += one_in(2) ? random_between(1, 100) * steps[one_in(2)] : 0;
            if (has_upkeep)
                tidegate_upkeep(host.library);
            else
                tick("m", TIDEGATE_NOW, 0);
            if (one_in(3))
                start(NULL);
            assert_int_equal(monitor_status(TIDEGATE_NOW).remaining, left);
        }
    }
}

TEST(a_hosts_own_time_takes_no_step)
{
    start(PACED);
    set_limit(1000, 0, 500, "own");
    wall += HOUR;
    upkeep_later();
    start(NULL);
    tidegate_upkeep(host.library);
    assert_string_equal(history(), "1000 set_limit 0 for 500: own\n");
    assert_int_equal(monitor_status(1400).remaining, 100);
}

static uint32_t ruling_on_a_lagging_target(void)
{
    return ask_lagging("x", TIDEGATE_NOW, 10 * MINUTE).ruling;
}

TEST(a_step_neither_hastens_nor_delays_a_cutovers_deadline)
{
    for (size_t index = 0; index < 2 * COUNT_OF(steps); index++) {
        start(text("state_dir = \"state%zu\";" CUTOVER("timeout = \"30m\";"), index));
        assert_int_equal(ruling_on_a_lagging_target(), TIDEGATE_CUTOVER_HOLD);
        wall += steps[index / 2];
        if (index % 2)
            tidegate_upkeep(host.library);
        else
            assert_int_equal(ruling_on_a_lagging_target(), TIDEGATE_CUTOVER_HOLD);
        start(NULL);
        pass(30 * MINUTE - 1);
        assert_int_equal(ruling_on_a_lagging_target(), TIDEGATE_CUTOVER_HOLD);
        pass(2);
        assert_int_equal(ruling_on_a_lagging_target(), TIDEGATE_CUTOVER_ROLLBACK);
    }
}

TEST(a_boot_that_lost_the_time_does_not_move_a_cutovers_start)
{
    start(DURABLE CUTOVER("timeout = \"30m\";"));
    ruling_on_a_lagging_target();
    wall -= 100 * HOUR;
    start(NULL);
    assert_int_equal(ruling_on_a_lagging_target(), TIDEGATE_CUTOVER_HOLD);
    wall += 100 * HOUR;
    pass(31 * MINUTE);
    assert_int_equal(ruling_on_a_lagging_target(), TIDEGATE_CUTOVER_ROLLBACK);
}

TEST(a_pause_on_a_full_disk_is_stored_once_there_is_room)
{
    start(PACED);
    disk_break(DISK_FULL, 1, true);
    set_limit(0, 0, UNTIL_RESUMED, "incident");
    expect_text(host.log, "warning: monitor m: the pause will not survive a restart");
    assert_int_equal(try_resume(1, NULL), TIDEGATE_STORE_FAILED);
    upkeep_later();
    expect_pace(tick("m", 2, 0), "manual", 0);
    expect_text(monitor_status(2).store_doubt.message, "disk is full");

    disk_mend();
    upkeep_later();
    assert_true(monitor_status(2).durable);
    start(NULL);
    assert_string_equal(history(), "0 set_limit 0: incident\n");
}

static struct tidegate_pace pace_during_sync;

static void *tick_at_600(void *unused)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    const struct tidegate_readings readings = {sizeof readings, .signal = {true, 10}};

    pace_during_sync = (struct tidegate_pace){.size = sizeof pace_during_sync};
    (void)tidegate_monitor_tick(monitor, 600, &readings, &pace_during_sync, NULL);
    tidegate_monitor_close(monitor);
    return unused;
}

static void tick_on_another_thread(void)
{
    pthread_t thread;

    if (!pthread_create(&thread, NULL, tick_at_600, NULL))
        pthread_join(thread, NULL);
}

TEST(no_tick_waits_for_a_sync)
{
    start(PACED);
    tidegate_upkeep(host.library);
    disk_interrupt_sync(tick_on_another_thread);
    set_limit(600, 0, 100, "first");
    expect_pace(pace_during_sync, "manual", 0);

    /* The host's time steps back, so that the pause expires during the next write. */
    disk_interrupt_sync(tick_on_another_thread);
    set_limit(500, 7, UNTIL_RESUMED, "second");
    expect_pace(pace_during_sync, "hold", 100);
    expect_pace(tick("m", 700, 0), "manual", 7);
    tidegate_upkeep(host.library);
    start(NULL);
    assert_string_equal(history(), "600 set_limit 0 for 100: first\n600 expire 100: first\n"
                                   "500 set_limit 7: second\n");
}

TEST(a_policy_that_comes_late_is_loaded_and_its_absence_is_counted_once)
{
    assert_int_equal(try_start(LATE), TIDEGATE_BAD_CONFIG);
    assert_false(upkeep_later() || upkeep_later());
    assert_int_equal(current_status().failed_reloads, 1);
    assert_int_equal(count_lines(host.log), 1);

    write_file("late.so", "the first half");
    assert_false(tidegate_upkeep(host.library));
    assert_int_equal(current_status().failed_reloads, 1);
    assert_false(upkeep_later());
    assert_int_equal(current_status().failed_reloads, 2);

    install_policy("tally_1", "late.so");
    pass(A_WHILE);
    assert_int_equal(tidegate_refresh(host.library, NULL), TIDEGATE_OK);
    assert_int_equal(current_status().last_reload.code, TIDEGATE_OK);
    assert_false(upkeep_later());
    assert_int_equal(current_status().generation, 1);
}

TEST(a_file_that_comes_late_is_loaded_once_it_stands_still)
{
    assert_int_equal(try_start(NULL), TIDEGATE_BAD_CONFIG);
    write_file(CONFIG_FILE, PACED);
    assert_false(upkeep_later());
    assert_true(upkeep_later());
}

TEST(a_store_is_taken_over_once_its_owner_has_gone)
{
    start(PACED);
    set_limit(0, 0, UNTIL_RESUMED, NULL);
    struct tidegate *first = host.library;
    host.library = tidegate_open(&host.options, NULL);
    assert_false(upkeep_later());
    tidegate_close(first);
    assert_true(upkeep_later());
    expect_pace(tick("m", 0, 0), "manual", 0);
}

TEST(a_refused_reload_is_retried_but_no_edit_that_nobody_asked_for)
{
    start(MONITOR(""));
    assert_int_equal(try_reload(LATE), TIDEGATE_BAD_CONFIG);
    write_file(CONFIG_FILE, MONITOR("limit = 500;"));
    assert_false(upkeep_later() || upkeep_later());

    assert_int_equal(try_reload(LATE), TIDEGATE_BAD_CONFIG);
    install_policy("tally_1", "late.so");
    assert_true(upkeep_later());
    assert_string_equal(current_status().plugin, "tally");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_pause_after_a_step_is_stored_with_the_right_time),
        RUN_TEST(a_step_moves_no_timer_and_a_restart_agrees_with_it),
        RUN_TEST(a_hosts_own_time_takes_no_step),
        RUN_TEST(a_step_neither_hastens_nor_delays_a_cutovers_deadline),
        RUN_TEST(a_boot_that_lost_the_time_does_not_move_a_cutovers_start),
        RUN_TEST(a_pause_on_a_full_disk_is_stored_once_there_is_room),
        RUN_TEST(no_tick_waits_for_a_sync),
        RUN_TEST(a_policy_that_comes_late_is_loaded_and_its_absence_is_counted_once),
        RUN_TEST(a_file_that_comes_late_is_loaded_once_it_stands_still),
        RUN_TEST(a_store_is_taken_over_once_its_owner_has_gone),
        RUN_TEST(a_refused_reload_is_retried_but_no_edit_that_nobody_asked_for),
    };

    disk_install();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
