/* What a reload keeps, drops and refuses. */
#include "support/test.h"

#include <sys/stat.h>
#include <unistd.h>

static int tick_handle(struct tidegate_monitor *monitor, struct tidegate_pace *pace)
{
    const struct tidegate_readings busy = {.size = sizeof busy, .signal = {true, 99}};

    *pace = (struct tidegate_pace){.size = sizeof *pace};
    return tidegate_monitor_tick(monitor, TIDEGATE_NOW, &busy, pace, &host.error);
}

TEST(a_host_starts_on_a_broken_file_and_picks_up_the_mended_one)
{
    struct tidegate_pace pace;

    assert_int_equal(try_start(CLASSIC "monitors = {"), TIDEGATE_BAD_CONFIG);
    expect_text(host.log, "error: test.conf:1: this { is never closed");
    expect_metric("generation", 0);
    expect_metric("last_reload_ok", 0);
    assert_null(tidegate_describe(host.library));

    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    assert_int_equal(tick_handle(monitor, &pace), TIDEGATE_NOT_FOUND);
    expect_text(host.error.message, "no configuration has been accepted yet");
    expect_pace(pace, "unavailable", 0);

    reload(CLASSIC_MONITOR(""));
    assert_int_equal(tick_handle(monitor, &pace), TIDEGATE_OK);
    expect_pace(pace, "down", 8000);
    expect_metric("generation", 1);
    expect_metric("last_reload_ok", 1);
    expect_metric("failed_reloads_total", 1);
}

TEST(bad_options_give_no_library)
{
    host.options.default_limit = -1;
    assert_int_equal(try_start(CLASSIC_MONITOR("")), TIDEGATE_BAD_REQUEST);
    assert_null(host.library);
    host.options.default_limit = 0;
    host.options.ignore_state_dir = host.options.peek_state_dir = true;
    assert_int_equal(try_start(NULL), TIDEGATE_BAD_REQUEST);
    expect_text(host.error.message, "not both");
    host.options.size = 0;
    assert_int_equal(try_start(NULL), TIDEGATE_BAD_REQUEST);
    expect_text(host.error.message, "set `size` in struct tidegate_options");
    assert_null(tidegate_open(NULL, NULL));
}

TEST(a_fault_in_the_last_instance_keeps_the_first_from_changing)
{
    start(CLASSIC_MONITOR(""));
    tick("m", 0, 99);
    expect_refusal(CLASSIC
                   "monitors = { m = { enabled = true; max_limit = 500; }; z = { busy = 0; }; };",
                   "monitors.z.busy: must be above 0");
    expect_pace(tick("m", 1, 10), "hold", 8000);
    assert_false(has_metric("monitor_limit{monitor='z'}"));
}

TEST(limit_average_and_timers_outlive_a_reload_and_a_swap)
{
    const char *keys = MONITOR("smoothing = \"1s\"; stale_after = \"9s\"; on_stale = \"min\";");

    start(text(CLASSIC "%s", keys));
    expect_pace(tick("m", 0, 80), "down", 8000);
    reload(NULL);
    assert_true(tick("m", 1000, 40).smoothed.value == 60);
    install_policy("tally_1", "tally.so");
    reload(text("plugin = \"./tally.so\"; %s", keys));
    struct tidegate_pace pace = tick("m", 2000, 0);
    expect_pace(pace, "up", 6001);
    assert_true(pace.smoothed.value == 30);
    reload(text(CLASSIC "%s", keys));
    expect_pace(tick("m", 10999, NO_SIGNAL), "unavailable", 6001);
    expect_pace(tick("m", 11000, NO_SIGNAL), "unavailable", 100);
    expect_metric("monitor_ticks_total{monitor='m',action='down'}", 2);
}

TEST(a_reload_makes_no_jump_except_into_new_bounds)
{
    start(CLASSIC_MONITOR(""));
    tick("m", 0, 99);
    reload(CLASSIC_MONITOR("limit = 50000;"));
    expect_pace(tick("m", 1, 10), "hold", 8000);
    reload(CLASSIC_MONITOR("max_limit = 3000;"));
    expect_pace(tick("m", 2, NO_SIGNAL), "unavailable", 3000);
    reload(CLASSIC_MONITOR("min_limit = 4000;"));
    expect_pace(tick("m", 3, 10), "hold", 4000);
}

TEST(pacing_stops_at_once_and_resumes_from_the_last_answer)
{
    start(CLASSIC_MONITOR(""));
    tick("m", 0, 99);
    reload(CLASSIC "monitors = { m = { limit = 7000; }; };");
    expect_pace(tick("m", 1, 99), "off", 7000);
    reload(CLASSIC_MONITOR(""));
    expect_pace(tick("m", 2, 99), "down", 5000);
    reload(CLASSIC_MONITOR("observe = true; limit = 9000;"));
    expect_pace(tick("m", 3, 99), "observe", 9000);
    reload(CLASSIC_MONITOR(""));
    expect_pace(tick("m", 4, 10), "hold", 9000);
}

TEST(a_handle_outlives_its_monitor_and_finds_it_afresh)
{
    struct tidegate_pace pace;

    start(CLASSIC_MONITOR(""));
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    tick_handle(monitor, &pace);
    tick_handle(monitor, &pace);

    reload(CLASSIC "monitors = { other = {}; };");
    assert_int_equal(tick_handle(monitor, &pace), TIDEGATE_NOT_FOUND);
    assert_string_equal(host.error.message, "there is no monitor named \"m\"");
    expect_pace(pace, "unavailable", 6000);
    assert_false(has_metric("monitor_limit{monitor='m'}"));

    reload(CLASSIC_MONITOR(""));
    assert_int_equal(tick_handle(monitor, &pace), TIDEGATE_OK);
    expect_pace(pace, "down", 8000);
    expect_metric("monitor_ticks_total{monitor='m',action='down'}", 1);
    tidegate_monitor_close(monitor);
}

TEST(state_dir_cannot_change_but_may_be_spelled_otherwise)
{
    start("state_dir = \"state\";" CLASSIC_MONITOR(""));
    reload("state_dir = \"./state/\";" CLASSIC_MONITOR(""));
    expect_refusal("state_dir = \"other\";" CLASSIC_MONITOR(""), "state_dir: cannot change");
    expect_refusal(CLASSIC_MONITOR(""), "state_dir: cannot change");
    start(CLASSIC_MONITOR(""));
    expect_refusal("state_dir = \"state\";" CLASSIC_MONITOR(""), "it is unset");
}

TEST(an_instance_may_name_its_own_policy)
{
    install_policy("tally_2", "tally.so");
    start(CLASSIC "monitors = { a = { enabled = true; };"
                  "  b = { enabled = true; plugin = \"./tally.so\"; max_limit = 20000; }; };");
    expect_pace(tick("a", 0, 99), "down", 8000);
    expect_pace(tick("b", 0, 99), "up", 10002);
    assert_string_equal(current_status().plugin, "classic");
    assert_false(has_metric("policy_tally_decisions_total{monitor='a'}"));
    expect_metric("policy_tally_decisions_total{monitor='b'}", 1);
}

TEST(paths_stay_put_when_the_host_changes_directory)
{
    assert_int_equal(mkdir("etc", 0700), 0);
    install_policy("tally_1", "etc/mine.so");
    host.options.config_path = "etc/test.conf";
    host.options.policy_dir = "etc";
    start("plugin = \"mine\";" MONITOR("plugin = \"./mine.so\";"));
    assert_int_equal(chdir("/"), 0);
    reload(NULL);
    assert_string_equal(current_status().plugin, "tally");
}

TEST(bytes_stand_in_for_the_file)
{
    const char *bytes = "plugin = \"./tally.so\";" MONITOR("") "and what follows them";
    size_t length = (size_t)(strstr(bytes, "and what") - bytes);

    install_policy("tally_1", "tally.so");
    start(CLASSIC_MONITOR(""));
    assert_int_equal(tidegate_reload_bytes(host.library, bytes, length, NULL), TIDEGATE_OK);
    assert_string_equal(current_status().plugin, "tally");
    assert_int_equal(tidegate_reload_bytes(host.library, NULL, 0, &host.error),
                     TIDEGATE_BAD_CONFIG);
    expect_text(host.error.message, "test.conf:1: the file defines no");
    reload(NULL);
    assert_string_equal(current_status().plugin, "classic");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_host_starts_on_a_broken_file_and_picks_up_the_mended_one),
        RUN_TEST(bad_options_give_no_library),
        RUN_TEST(a_fault_in_the_last_instance_keeps_the_first_from_changing),
        RUN_TEST(limit_average_and_timers_outlive_a_reload_and_a_swap),
        RUN_TEST(a_reload_makes_no_jump_except_into_new_bounds),
        RUN_TEST(pacing_stops_at_once_and_resumes_from_the_last_answer),
        RUN_TEST(a_handle_outlives_its_monitor_and_finds_it_afresh),
        RUN_TEST(state_dir_cannot_change_but_may_be_spelled_otherwise),
        RUN_TEST(an_instance_may_name_its_own_policy),
        RUN_TEST(paths_stay_put_when_the_host_changes_directory),
        RUN_TEST(bytes_stand_in_for_the_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
