/* A status's `why` against its other fields, over random settings, readings and operators. */
#include "support/test.h"

#include <inttypes.h>

enum {
    RUNS = 60,
    STEPS = 300,
};

static const char *const names[] = {"signal", "lag", "disk"};

static const char *const sayings[] = {
    "rising",       "falling",    "steady",           "holding",         "at the ceiling",
    "at the floor", "so at most", "applies on_stale", "stopped:",        "averages",
    "has room",     "lacks room", "policy failed",    "set by a reload", "kept through",
};

static size_t times_said[COUNT_OF(sayings)];

/* It goes by the worst reading, often points a way without moving, and sometimes fails. */
static int decide_on_readings(const struct tidegate_tick *given, struct tidegate_decision *decision)
{
    bool has_room = given->readings->signal.value < given->bounds->busy;

    decision->action = has_room ? TIDEGATE_UP : TIDEGATE_DOWN;
    decision->limit += random_between(0, 2) * (has_room ? 100 : -100);
    decision->reason = has_room ? "it has room" : "it lacks room";
    return one_in(20) ? TIDEGATE_POLICY_FAILED : TIDEGATE_OK;
}

static const char *sometimes(const char *keys)
{
    return one_in(2) ? keys : "";
}

static const char *random_file(void)
{
    const char *lag = sometimes(text("lag = { busy = %d; };", one_in(2) ? 20 : 70));
    const char *signals = text("signals = { %s %s };", lag, sometimes("disk = { stop_at = 99; };"));
    const char *optional[] = {
        "smoothing = \"3s\";",
        "on_stale = \"min\";",
        "force_min_at = 1;",
        "limit = 600;",
        one_in(2) ? "busy = 50;" : "busy = 30;",
        one_in(4) ? "observe = true;" : "",
        signals,
    };
    const char *keys =
        one_in(2) ? "plugin = \"classic\"; healthy = 25; ramp_up = 200; ramp_down = 200;" : "";

    for (size_t index = 0; index < COUNT_OF(optional); index++)
        keys = text("%s %s", keys, sometimes(optional[index]));
    int64_t floor = 100 * random_between(1, 3);
    return text(PUPPET "monitors = { m = { enabled = %s; stale_after = \"4s\"; min_limit = %" PRId64
                       "; max_limit = %" PRId64 "; %s }; };",
                one_in(10) ? "false" : "true", floor, 100 * random_between(6, 12), keys);
}

static struct tidegate_reading random_reading(int64_t missing_one_in)
{
    if (one_in(missing_one_in))
        return (struct tidegate_reading){0};
    /* The first rounds to a busy level. */
    if (one_in(10))
        return (struct tidegate_reading){true, 49.99999};
    return (struct tidegate_reading){true, (double)random_between(0, one_in(4) ? 110 : 20)};
}

static void random_tick(int64_t now, int64_t missing_one_in)
{
    struct tidegate_signal signals[COUNT_OF(names)];

    for (size_t index = 0; index < COUNT_OF(names); index++)
        signals[index] = (struct tidegate_signal){names[index], random_reading(missing_one_in)};
    const struct tidegate_hint hint = {"lag", random_between(0, 4500), one_in(2)};
    tick_with("m", now,
              (struct tidegate_readings){.signal = signals[0].reading,
                                         .override = {one_in(30), 1},
                                         .signal_count = COUNT_OF(names) - 1,
                                         .signals = signals + 1,
                                         .hint_count = 1,
                                         .hints = &hint});
}

#define expect_if(part, claim)                                                                     \
    do {                                                                                           \
        if (strstr(status->why, (part)) && !(claim))                                               \
            fail_test("\"%s\" at %" PRId64 ", but not %s", status->why, status->would, #claim);    \
    } while (0)

static double number_after(const char *why, const char *part)
{
    expect_text(why, part);
    return strtod(strstr(why, part) + strlen(part), NULL);
}

/* The reason of a policy, and the numbers beside it. */
static void check_reason(const struct tidegate_monitor_status *status)
{
    bool is_raw = !strcmp(status->plugin, "puppet");
    double used = is_raw ? status->signal.value : status->smoothed.value;
    const char *name = status->signals[status->governing].name;
    double shown = number_after(
        status->why, text("(%s %s", name, used == status->signal.value ? "" : "averages "));

    expect_if("", status->signal.known && !status->stale);
    expect_if("", number_after(status->why, ", busy ") == status->busy);
    expect_if("", shown - used <= 0.5 && used - shown <= 0.5);
    expect_if("has room", shown < status->busy);
    expect_if("lacks room", shown >= status->busy);
    expect_if("at or above busy", shown >= status->busy);
    expect_if("healthy", shown < status->busy);
    for (const struct tidegate_signal_status *other = status->signals;
         other < status->signals + status->signal_count; other++)
        expect_if("", !other->busy || !other->raw.known ||
                          (is_raw ? other->raw : other->smoothed).value / other->busy <=
                              used / status->busy * (1 + 1e-12));
}

/* `before` is pacing's limit as the last tick found it. */
static void check(const struct tidegate_monitor_status *status, int64_t before)
{
    const struct tidegate_signal_status *governing = &status->signals[status->governing];
    bool observes = status->action == TIDEGATE_OBSERVE;

    expect_if("rising", status->would > before && (observes || status->action == TIDEGATE_UP));
    expect_if("falling", status->would < before && (observes || status->action == TIDEGATE_DOWN));
    expect_if("starting", !before && status->would > 0);
    expect_if("steady", status->would == before);
    expect_if("holding",
              status->would == before && (observes || status->action == TIDEGATE_UNAVAILABLE));
    expect_if("at the ceiling", status->would == status->max_limit);
    expect_if("at the floor", status->would == status->min_limit);
    expect_if("so at most", (double)status->would <= number_after(status->why, "at most "));
    expect_if("on_stale", status->stale);
    expect_if("no signal", !status->signal.known || status->stale);
    expect_if("stopped", !status->would && (!status->signal.known ||
                                            status->signal.value >= governing->stop_at.value));
    expect_if("policy failed", !strcmp(status->plugin, "puppet"));
    expect_if("set by a reload", status->action != TIDEGATE_UP && status->action != TIDEGATE_DOWN);
    expect_if("would give", (double)status->would == number_after(status->why, "would give "));
    expect_if("by an operator", status->action == TIDEGATE_MANUAL);
    expect_if("", (status->action == TIDEGATE_STOP) == !strncmp(status->why, "stopped", 7));
    if (strstr(status->why, ", busy "))
        check_reason(status);
    for (size_t index = 0; index < COUNT_OF(sayings); index++)
        times_said[index] += strstr(status->why, sayings[index]) != NULL;
}

static void run_once(void)
{
    int64_t missing_one_in = one_in(2) ? 3 : 30;
    int64_t before = 0;
    int64_t now = 0;

    start(random_file());
    for (int step = 0; step < STEPS; step++) {
        now += random_between(0, one_in(20) ? 6000 : 1000);
        if (one_in(25)) {
            reload(one_in(3) ? NULL : random_file());
        } else if (one_in(60)) {
            set_limit(now, 300 * random_between(0, 5), 2000, "");
        } else if (one_in(30)) {
            resume(now, "");
        } else if (!one_in(6)) {
            before = monitor_status(now).would;
            random_tick(now, missing_one_in);
        }
        const struct tidegate_monitor_status status = monitor_status(now);
        check(&status, before);
    }
}

TEST(the_words_agree_with_the_numbers)
{
    puppet.calls.decide = decide_on_readings;
    puppet.calls.reads_raw = true;
    install_puppet();
    for (uint64_t seed = 1; seed <= RUNS; seed++) {
        random_seed(seed);
        run_once();
    }
    for (size_t index = 0; index < COUNT_OF(sayings); index++)
        if (!times_said[index])
            fail_test("no status said \"%s\"", sayings[index]);
}

TEST(adaptive_is_explained_by_the_worst_reading_and_not_by_an_average)
{
    const struct tidegate_signal lag = {"lag", {true, 4}};
    struct tidegate_readings readings = {.signal = {true, 11}, .signal_count = 1, .signals = &lag};

    start(MONITOR("plugin = \"adaptive\"; smoothing = \"1h\"; busy = 100; signals = { lag = { busy "
                  "= 10; }; };"));
    tick_with("m", 0, readings);
    readings.signal.value = 301;
    tick_with("m", 1000, readings);
    expect_text(monitor_status(1000).why, "(signal 301, busy 100)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(the_words_agree_with_the_numbers),
        RUN_TEST(adaptive_is_explained_by_the_worst_reading_and_not_by_an_average),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
