/* A tick through the C API, beside the rule that a daemon would write for itself. */
#include "bench.h"

#include <pthread.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    TICKS = 100000,
    ROUNDS = 40,
    GUIDE_NS = 50,
    RATIO_MAX = 3,
};

struct ticking {
    bool gives_now;
    struct tidegate_monitor *monitor;
    pthread_mutex_t lock;
    int64_t plain_limit;
    int64_t plain_now;
    int64_t library_sum;
    int64_t plain_sum;
};

static void run_library(void *context)
{
    struct ticking *ticking = context;
    struct tidegate_readings readings = {.size = sizeof readings, .signal.known = true};
    struct tidegate_pace pace = {.size = sizeof pace};

    for (long tick = 0; tick < TICKS; tick++) {
        int64_t now = ticking->gives_now ? tick : TIDEGATE_NOW;
        readings.signal.value = bench_signal(tick);
        (void)tidegate_monitor_tick(ticking->monitor, now, &readings, &pace, NULL);
        ticking->library_sum += pace.limit;
    }
}

static int64_t monotonic_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static int64_t plain_tick(struct ticking *ticking, int64_t now,
                                                    double signal)
{
    pthread_mutex_lock(&ticking->lock);
    ticking->plain_now = now;
    if (signal <= 1)
        ticking->plain_limit = MIN(ticking->plain_limit + 500, 10000);
    else if (signal >= 50)
        ticking->plain_limit = MAX(ticking->plain_limit - 2000, 100);
    int64_t limit = ticking->plain_limit;
    pthread_mutex_unlock(&ticking->lock);
    return limit;
}

static void run_plain(void *context)
{
    struct ticking *ticking = context;

    for (long tick = 0; tick < TICKS; tick++)
        ticking->plain_sum +=
            plain_tick(ticking, ticking->gives_now ? tick : monotonic_ms(), bench_signal(tick));
}

static bool compare_ticks(bool gives_now, const char *name, const char *plain_name)
{
    struct bench_file config = bench_monitors_file(1);
    struct tidegate *library = bench_open(config.path);
    struct ticking ticking = {gives_now, tidegate_monitor_open(library, "m0"),
                              PTHREAD_MUTEX_INITIALIZER, .plain_limit = 10000};
    const struct benchmark subject = {name, run_library, &ticking, TICKS, GUIDE_NS};
    const struct benchmark plain = {plain_name, run_plain, &ticking, TICKS};

    unlink(config.path);
    bench_require(ticking.monitor, "opening a monitor");
    bool passed = bench_compare(&subject, &plain, ROUNDS, RATIO_MAX);
    bench_require(ticking.library_sum == ticking.plain_sum, "both rules give the same limits");
    tidegate_close(library);
    return passed;
}

/* The signal answers the limit, so that every part of the law has work to do. */
static void run_closed_loop(void *context)
{
    struct ticking *ticking = context;
    struct tidegate_readings readings = {sizeof readings, .signal.known = true, .used.known = true,
                                         .demand.known = true};
    struct tidegate_pace pace = {.size = sizeof pace, .limit = 100};

    for (long tick = 0; tick < TICKS; tick++) {
        readings.used.value = (double)pace.limit;
        readings.demand.value = 1000 + (double)(tick & 1023);
        readings.signal.value =
            (readings.used.value + readings.demand.value) / 200 + bench_signal(tick) / 20.0;
        (void)tidegate_monitor_tick(ticking->monitor, tick, &readings, &pace, NULL);
    }
}

static bool compare_policies(void)
{
    struct bench_file config =
        bench_file_of("monitors = { a = { enabled = true; plugin = \"adaptive\"; }; "
                      "c = { enabled = true; plugin = \"classic\"; }; };");
    struct tidegate *library = bench_open(config.path);
    struct ticking adaptive = {.monitor = tidegate_monitor_open(library, "a")};
    struct ticking classic = {.monitor = tidegate_monitor_open(library, "c")};

    unlink(config.path);
    bench_require(adaptive.monitor && classic.monitor, "opening a monitor");
    bool passed = bench_compare(
        &(struct benchmark){"An `adaptive` tick", run_closed_loop, &adaptive, TICKS, 10 * GUIDE_NS},
        &(struct benchmark){"A `classic` tick", run_closed_loop, &classic, TICKS, GUIDE_NS},
        ROUNDS / 4, 15);
    tidegate_close(library);
    return passed;
}

bool bench_tick(void)
{
    bool passed =
        compare_ticks(true, "A `classic` tick, with `now`", "The rule inline, under a mutex");

    passed &= compare_ticks(false, "The same without `now`", "That rule, reading the clock");
    return compare_policies() && passed;
}
