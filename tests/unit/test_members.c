/* A monitor as a member of a fleet, with the test in the place of the others. */
#include "support/gates.h"
#include "support/runs.h"
#include "support/test.h"

#include <sys/param.h>

#define STEPS "min_limit = 100; max_limit = 9000; limit = 1000; busy = 50; healthy = 20; "
#define MEMBER(keys) CLASSIC_MONITOR(STEPS "ramp_up = 100; ramp_down = 200; " keys)

enum {
    LEASE_MS = 3000,
    MEMBERS_MAX = 40,
};

static struct tidegate_monitor *monitor;

static void join(const char *config)
{
    start(config);
    tidegate_join_fleet(host.library);
    monitor = tidegate_monitor_open(host.library, "m");
}

static struct tidegate_member_readings others_at(double signal)
{
    return (struct tidegate_member_readings){
        .member_count = 2, .signal_count = 1, .signals = {{"signal", {true, signal}}}};
}

static void hear(int64_t now, struct tidegate_membership membership)
{
    membership.size = sizeof membership;
    membership.ends_at = now + LEASE_MS;
    assert_int_equal(tidegate_member_update(monitor, now, &membership, NULL), TIDEGATE_OK);
}

static struct tidegate_membership following(int64_t share, int64_t limit)
{
    return (struct tidegate_membership){
        .reads_signals = true, .share = share, .floor = 25, .limit = limit, .paced = limit};
}

static void lead(int64_t now, struct tidegate_member_readings others)
{
    struct tidegate_membership membership = following(300, 1000);

    membership.leads = true;
    membership.paced = TIDEGATE_NONE;
    membership.others = &others;
    hear(now, membership);
}

static struct tidegate_member_report report_at(int64_t now)
{
    struct tidegate_member_report report = {.size = sizeof report};

    assert_int_equal(tidegate_member_report(monitor, now, &report, NULL), TIDEGATE_OK);
    return report;
}

static struct tidegate_grant ask(int64_t now)
{
    return pace_client(now, (struct tidegate_client){.name = "worker"});
}

TEST(a_member_allows_no_work_until_it_has_a_share)
{
    join(MEMBER(""));
    assert_int_equal(tick("m", 0, 1).limit, 0);
    set_limit(0, 500, UNTIL_RESUMED, NULL);
    assert_int_equal(ask(0).permission, TIDEGATE_HELD_WITHOUT_SIGNAL);
    expect_text(monitor_status(0).why, "no share yet");

    hear(10, following(200, 500));
    assert_int_equal(ask(10).limit, 200);
    assert_int_equal(tick("m", 20, 1).limit, 200);
    assert_int_equal(monitor_status(20).limit, 500);
}

TEST(a_share_that_runs_out_falls_to_its_part_of_the_floor)
{
    join(MEMBER(""));
    hear(0, following(300, 1000));
    tick("m", 0, 1);
    assert_int_equal(ask(LEASE_MS - 1).limit, 300);
    assert_int_equal(ask(LEASE_MS).limit, 25);
    expect_text(monitor_status(LEASE_MS).why, "cut off");

    /* A fixed limit under the floor is shared as the floor is. */
    set_limit(4000, 40, UNTIL_RESUMED, NULL);
    assert_int_equal(ask(4000).limit, 10);
    set_limit(4000, 0, UNTIL_RESUMED, NULL);
    assert_int_equal(ask(4000).permission, TIDEGATE_HELD_BY_PAUSE);
}

TEST(a_lower_limit_shrinks_the_share_before_the_leader_does)
{
    join(MEMBER("force_min_at = 5;"));
    hear(0, following(300, 1000));
    const struct tidegate_readings alarm = {.signal = {true, 1}, .override = {true, 5}};
    expect_pace(tick_with("m", 0, alarm), "force_min", 30);
    hear(100, following(300, 1000));
    assert_int_equal(ask(100).limit, 30);
    set_limit(200, 5000, UNTIL_RESUMED, NULL);
    assert_int_equal(ask(200).limit, 300);
}

TEST(only_the_leader_runs_the_policy_and_on_the_worst_signal)
{
    join(MEMBER(""));
    hear(0, following(300, 2000));
    expect_pace(tick("m", 0, 1), "hold", 300);
    assert_int_equal(report_at(0).limit, 2000);

    lead(1000, others_at(60));
    assert_int_equal(tick("m", 1000, 1).would, 1800);
    assert_true(report_at(1000).readings.signals[0].reading.value == 1);
    lead(2000, others_at(1));
    assert_int_equal(tick("m", 2000, 60).would, 1600);
    assert_int_equal(tick("m", 3000, 1).would, 1700);
    assert_int_equal(tick("m", 2000 + LEASE_MS, 1).would, 1700);
}

TEST(a_reading_that_one_member_lacks_lets_the_limit_fall_but_not_rise)
{
    struct tidegate_member_readings others = others_at(1);

    join(MEMBER("on_stale = \"min\";"));
    others.is_partial = true;
    lead(0, others);
    assert_int_equal(tick("m", 0, 1).would, 1000);
    assert_int_equal(tick("m", 100, 60).would, 800);
    assert_true(ask(100).batch > 0);

    lead(200, others_at(1));
    assert_int_equal(tick("m", 200, NO_SIGNAL).would, 800);
    assert_int_equal(ask(200).permission, TIDEGATE_HELD_WITHOUT_SIGNAL);
    assert_true(report_at(200).readings.is_partial);

    others.is_stale = true;
    lead(300, others);
    assert_int_equal(tick("m", 300, 1).would, 100);
    expect_text(monitor_status(300).why, "on_stale");
}

TEST(a_share_does_not_rise_while_its_member_lacks_a_signal)
{
    join(MEMBER(""));
    hear(0, following(300, 1000));
    assert_int_equal(tick("m", 0, NO_SIGNAL).limit, 25);
    assert_int_equal(tick("m", 100, 1).limit, 300);
    assert_int_equal(tick("m", 200, NO_SIGNAL).limit, 300);
    hear(300, following(900, 1000));
    assert_int_equal(report_at(300).share, 300);
    hear(400, following(200, 1000));
    hear(500, following(900, 1000));
    assert_int_equal(report_at(500).share, 200);
    assert_int_equal(tick("m", 600, 1).limit, 900);
}

TEST(a_gate_waits_for_the_fleet_and_for_its_own_members_first_reading)
{
    runs.now = 0;
    join(MAINTENANCE("monitor = \"m\";") MONITOR("busy = 50;"));
    reach("a", ACCEPTED);
    tick("m", 0, 1);
    expect_run(begin("a"), "busy");
    expect_text(host.error.message, "has not yet heard from its fleet");
    hear(0, following(300, 1000));
    expect_run(begin("a"), "running t0 [.]");

    join(MAINTENANCE("monitor = \"m\";") MONITOR("busy = 50; stop_at = 90;"));
    reach("b", ACCEPTED);
    lead(0, others_at(1));
    tick("m", 0, NO_SIGNAL);
    expect_run(begin("b"), "busy");
    expect_text(host.error.message, "has not yet read a signal");
}

TEST(readings_that_are_not_renewed_raise_no_limit)
{
    join(MEMBER("stale_after = \"1m\";"));
    hear(0, following(300, 1000));
    tick("m", 1000, 1);
    tick("m", 2000, 1);
    assert_false(report_at(4999).readings.is_partial);
    assert_true(report_at(5000).readings.is_partial);
    assert_false(report_at(5000).readings.is_stale);
    assert_true(report_at(62000).readings.is_stale);
}

TEST(a_members_own_stop_outlasts_its_signal)
{
    join(MEMBER("stop_at = 90;"));
    lead(0, others_at(1));
    assert_int_equal(tick("m", 0, NO_SIGNAL).limit, 0);
    expect_pace(tick("m", 100, 90), "stop", 0);
    expect_pace(tick("m", 200, NO_SIGNAL), "stop", 0);
    assert_true(report_at(200).has_stopped);
    assert_int_equal(tick("m", 300, 1).would, 200);
    assert_false(report_at(300).has_stopped);
}

TEST(anothers_stop_holds_at_once_and_through_a_reload_and_a_lost_lease)
{
    struct tidegate_membership stopped = following(300, 1000);

    join(MEMBER(""));
    tick("m", 0, 1);
    stopped.is_stopped = true;
    hear(0, stopped);
    assert_int_equal(ask(0).permission, TIDEGATE_HELD_BY_STOP);
    reload(MEMBER("smoothing = \"1s\";"));
    assert_int_equal(ask(10).permission, TIDEGATE_HELD_BY_STOP);
    expect_pace(tick("m", 60000, 1), "stop", 0);
    expect_text(monitor_status(60000).why, "a member of the fleet");
}

TEST(a_member_with_no_ticks_goes_by_the_others_readings)
{
    const struct tidegate_member_readings others = others_at(1);
    struct tidegate_membership membership = following(300, 1000);

    join(MEMBER("stop_at = 90;"));
    membership.reads_signals = false;
    membership.others = &others;
    hear(0, membership);
    hear(1000, membership);
    assert_int_equal(ask(1000).batch, 30);
    assert_false(report_at(1000).readings.is_partial);
    assert_int_equal(report_at(1000).readings.signal_count, 0);
}

TEST(a_claim_says_whether_clients_want_more)
{
    join(MEMBER(""));
    hear(0, following(300, 1000));
    tick("m", 0, 1);
    assert_false(report_at(0).claim.is_waiting);
    assert_int_equal(ask(0).batch, 30);
    assert_true(report_at(1000).claim.granted == 30);
    assert_false(report_at(1000).claim.is_waiting);
    while (ask(1000).batch)
        continue;
    assert_true(report_at(1999).claim.is_waiting);
    assert_false(report_at(2000).claim.is_waiting);
}

TEST(merging_takes_the_worst_readings_and_adds_up_the_work)
{
    struct tidegate_member_readings all = {0};
    struct tidegate_member_readings first = others_at(7);
    struct tidegate_member_readings second = others_at(3);

    first.used = second.used = second.remaining = (struct tidegate_reading){true, 10};
    second.signals[second.signal_count++] = (struct tidegate_member_signal){"lag", {true, 2}};
    tidegate_merge_readings(&all, &first);
    tidegate_merge_readings(&all, &second);
    assert_int_equal(all.signal_count, 2);
    assert_true(all.signals[0].reading.value == 7 && all.signals[1].reading.value == 2);
    assert_true(all.used.value == 20 && all.remaining.value == 10);

    first.used.known = false;
    tidegate_merge_readings(&all, &first);
    tidegate_merge_readings(&all, &second);
    assert_false(all.used.known);
}

static const struct tidegate_claim idle = {.used = {true, 0}};
static const struct tidegate_claim busy = {.is_waiting = true, .used = {true, 0}};

static const char *divided(int64_t now, int64_t limit, const struct tidegate_claim claims[3])
{
    int64_t shares[3];

    if (tidegate_monitor_divide(monitor, now, limit, claims, 3, shares, &host.error))
        return host.error.message;
    return text("%d %d %d", (int)shares[0], (int)shares[1], (int)shares[2]);
}

TEST(what_one_member_does_not_need_goes_to_the_others)
{
    const struct tidegate_claim slow = {.granted = 100, .used = {true, 0}};
    const struct tidegate_claim unseen = {.needs_some = true};

    join(MEMBER(""));
    assert_string_equal(divided(0, 900, (struct tidegate_claim[]){idle, idle, idle}),
                        "300 300 300");
    assert_string_equal(divided(0, 900, (struct tidegate_claim[]){idle, busy, idle}), "15 870 15");
    assert_string_equal(divided(0, 900, (struct tidegate_claim[]){slow, busy, unseen}),
                        "115 393 392");
    /* With too few units to go round, members take turns. */
    assert_string_equal(divided(0, 1, (struct tidegate_claim[]){busy, busy, busy}), "1 0 0");
    assert_string_equal(divided(10000, 1, (struct tidegate_claim[]){busy, busy, busy}), "0 1 0");
}

TEST(any_division_gives_out_the_whole_limit_and_no_more_to_any_than_to_one_that_waits)
{
    join(MEMBER(""));
    for (int64_t round = 0; round < 3000; round++) {
        struct tidegate_claim claims[MEMBERS_MAX];
        int64_t shares[MEMBERS_MAX];
        size_t count = (size_t)random_between(1, MEMBERS_MAX);
        int64_t limit = (int64_t)(random_bits() >> random_between(1, 63));
        int64_t left = limit;
        int64_t most = 0;

        for (size_t index = 0; index < count; index++)
            claims[index] =
                (struct tidegate_claim){one_in(3),
                                        one_in(3),
                                        (double)(random_bits() >> random_between(0, 63)),
                                        {true, one_in(2) ? 0 : (double)random_between(0, 1000)}};
        assert_int_equal(
            tidegate_monitor_divide(monitor, 1000 * round, limit, claims, count, shares, NULL),
            TIDEGATE_OK);
        for (size_t index = 0; index < count; index++) {
            left -= shares[index];
            most = MAX(most, shares[index]);
        }
        assert_int_equal(left, 0);
        for (size_t index = 0; index < count; index++)
            assert_true(!claims[index].is_waiting || shares[index] >= most - 1);
    }
}

static int give_each_the_limit(const struct tidegate_division *division, int64_t *shares)
{
    for (size_t index = 0; index < division->count; index++)
        shares[index] = division->limit;
    return TIDEGATE_OK;
}

TEST(a_policy_may_divide_but_not_give_out_more_than_the_limit)
{
    const struct tidegate_claim claims[] = {busy, busy, busy};

    install_puppet();
    join(PUPPET MONITOR(""));
    assert_string_equal(divided(0, 9, claims), "3 3 3");
    puppet.calls.divide = give_each_the_limit;
    puppet.policy.version = "2";
    install_puppet();
    reload(NULL);
    expect_text(divided(0, 9, claims), "gave out more");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_member_allows_no_work_until_it_has_a_share),
        RUN_TEST(a_share_that_runs_out_falls_to_its_part_of_the_floor),
        RUN_TEST(a_lower_limit_shrinks_the_share_before_the_leader_does),
        RUN_TEST(only_the_leader_runs_the_policy_and_on_the_worst_signal),
        RUN_TEST(a_reading_that_one_member_lacks_lets_the_limit_fall_but_not_rise),
        RUN_TEST(a_share_does_not_rise_while_its_member_lacks_a_signal),
        RUN_TEST(a_gate_waits_for_the_fleet_and_for_its_own_members_first_reading),
        RUN_TEST(readings_that_are_not_renewed_raise_no_limit),
        RUN_TEST(a_members_own_stop_outlasts_its_signal),
        RUN_TEST(anothers_stop_holds_at_once_and_through_a_reload_and_a_lost_lease),
        RUN_TEST(a_member_with_no_ticks_goes_by_the_others_readings),
        RUN_TEST(a_claim_says_whether_clients_want_more),
        RUN_TEST(merging_takes_the_worst_readings_and_adds_up_the_work),
        RUN_TEST(what_one_member_does_not_need_goes_to_the_others),
        RUN_TEST(any_division_gives_out_the_whole_limit_and_no_more_to_any_than_to_one_that_waits),
        RUN_TEST(a_policy_may_divide_but_not_give_out_more_than_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
