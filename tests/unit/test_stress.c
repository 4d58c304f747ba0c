/* Reloads and swaps while other threads tick and read metrics. */
#include "support/test.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum {
    WARM_UP_SWAPS = 300,
    SWAPS = 10000,
    SWAPS_PER_REFUSAL = 10,
    VERSIONS = 3,
    TICKERS = 2,
    WITNESSES = 4,
    ROUNDS_PER_REST = 16,
    /* The allocator's caches. A block leaked on each refusal alone would be twice this. */
    HEAP_SLACK = 16 << 10,
    /* A sanitizer's allocator maps memory of its own. Policies' mappings are counted exactly. */
    MAPPINGS_SLACK = SWAPS / 50,
};

static atomic_bool stopping;
static atomic_uint_least64_t ticks;
static atomic_uint_least64_t snapshots;
static atomic_uint_least64_t failed_calls;
static atomic_uint_least64_t steps_back;
static atomic_uint_least64_t torn_snapshots;

/* Leaves the processor to the reloading thread, and to whatever else the machine runs. */
static void rest(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
}

static int64_t tick_handle(struct tidegate_monitor *monitor)
{
    const struct tidegate_readings readings = {.size = sizeof readings, .signal = {true, 0}};
    struct tidegate_pace pace = {.size = sizeof pace};

    failed_calls += tidegate_monitor_tick(monitor, TIDEGATE_NOW, &readings, &pace, NULL) != 0;
    return pace.limit;
}

/* A witness answers its generation's number. If instances changed one by one, going round them
 * would show an older number after a newer one. */
static void *keep_ticking(void *unused)
{
    static const char *const names[WITNESSES] = {"w0", "w1", "w2", "w3"};
    struct tidegate_monitor *counted = tidegate_monitor_open(host.library, "m");
    int64_t newest = 0;

    for (unsigned round = 0; !stopping; round++) {
        struct tidegate_monitor *witness =
            tidegate_monitor_open(host.library, names[round % WITNESSES]);
        int64_t generation = tick_handle(witness);

        tidegate_monitor_close(witness);
        steps_back += generation < newest;
        newest = generation;
        tick_handle(counted);
        ticks++;
        if (round % ROUNDS_PER_REST == 0)
            rest();
    }
    tidegate_monitor_close(counted);
    return unused;
}

struct counts {
    double by_library;
    double by_metric;
    double by_scratch;
};

static void note_count(void *context, const struct tidegate_sample *sample)
{
    struct counts *counts = context;
    const char *name = sample->metric->name;

    if (!sample->label_count || strcmp(sample->labels[0].value, "m") != 0)
        return;
    if (!strcmp(name, "tidegate_monitor_ticks_total"))
        counts->by_library += sample->value;
    else if (!strcmp(name, "tidegate_policy_tally_decisions_total"))
        counts->by_metric = sample->value;
    else if (!strcmp(name, "tidegate_policy_tally_scratch_count"))
        counts->by_scratch = sample->value;
}

static void *keep_reading(void *unused)
{
    while (!stopping) {
        struct counts counts = {0};

        failed_calls += tidegate_each_sample(host.library, note_count, &counts) != TIDEGATE_OK;
        torn_snapshots +=
            counts.by_library != counts.by_metric || counts.by_library != counts.by_scratch;
        if (++snapshots % ROUNDS_PER_REST == 0)
            free(tidegate_describe(host.library));
        rest();
    }
    return unused;
}

/* Successive generations use different files, so each one loads a policy and unloads another. */
static int load(uint64_t generation, const char *ending)
{
    char file[1024];
    int length = snprintf(file, sizeof file, "plugin = \"./%" PRIu64 ".so\"; monitors = {",
                          generation % VERSIONS + 1);

    for (int witness = 0; witness < WITNESSES; witness++)
        length += snprintf(file + length, sizeof file - (size_t)length,
                           "w%d = { limit = %" PRIu64 "; };", witness, generation);
    length += snprintf(file + length, sizeof file - (size_t)length,
                       "m = { enabled = true; }; %s };", ending);
    return tidegate_reload_bytes(host.library, file, (size_t)length, NULL);
}

static void swap_under_load(int swaps)
{
    static const char *const faults[] = {"z = { oops = 1; };", "z = { plugin = \"./half.so\"; };",
                                         "z = = 1;", "z \"text\";"};
    pthread_t threads[TICKERS + 1];

    stopping = false;
    for (size_t index = 0; index < COUNT_OF(threads); index++)
        assert_int_equal(
            pthread_create(&threads[index], NULL, index ? keep_ticking : keep_reading, NULL), 0);
    for (int swap = 0; swap < swaps; swap++) {
        uint64_t next = current_status().generation + 1;
        uint64_t ticks_before = ticks;

        if (swap % SWAPS_PER_REFUSAL == 0)
            failed_calls += load(next, faults[random_bits() % COUNT_OF(faults)]) == TIDEGATE_OK;
        failed_calls += load(next, swap % 2 ? "passing = {};" : "") != TIDEGATE_OK;
        /* However threads are scheduled, ticks and swaps interleave. */
        while (swap % SWAPS_PER_REFUSAL == 0 && ticks == ticks_before)
            rest();
    }
    stopping = true;
    for (size_t index = 0; index < COUNT_OF(threads); index++)
        pthread_join(threads[index], NULL);
}

struct holdings {
    size_t heap;
    size_t mappings;
    size_t policy_mappings;
    size_t descriptors;
};

static struct holdings measure(const char *when)
{
    struct holdings held = {heap_in_use(), mappings_of(""), mappings_of("tidegate-policy"),
                            open_descriptors()};

    print_message("%s: %zu heap bytes, %zu mappings (%zu of policies), %zu descriptors\n", when,
                  held.heap, held.mappings, held.policy_mappings, held.descriptors);
    return held;
}

TEST(ten_thousand_swaps_lose_no_count_and_leave_nothing_behind)
{
    for (int version = 1; version <= VERSIONS; version++)
        install_policy(text("tally_%d", version), text("%d.so", version));
    write_file("half.so", "\177ELF");
    assert_int_equal(try_start(""), TIDEGATE_BAD_CONFIG);
    assert_int_equal(load(1, ""), TIDEGATE_OK);

    swap_under_load(WARM_UP_SWAPS);
    struct holdings before = measure("after warming up");
    swap_under_load(SWAPS);
    struct holdings after = measure("at the end");
    struct tidegate_status status = current_status();
    print_message("%" PRIu64 " swaps, %" PRIu64 " refusals, %" PRIu64 " counted ticks, %" PRIu64
                  " snapshots\n",
                  status.generation - 1, status.failed_reloads - 1, (uint64_t)ticks,
                  (uint64_t)snapshots);

    assert_int_equal(failed_calls, 0);
    assert_int_equal(steps_back, 0);
    assert_int_equal(torn_snapshots, 0);
    assert_int_equal(status.generation, 1 + WARM_UP_SWAPS + SWAPS);
    assert_int_equal(status.failed_reloads, 1 + (WARM_UP_SWAPS + SWAPS) / SWAPS_PER_REFUSAL);
    expect_metric("monitor_ticks_total{monitor='m',action='up'}", (double)ticks);
    expect_metric("policy_tally_decisions_total{monitor='m'}", (double)ticks);
    expect_metric("policy_tally_scratch_count{monitor='m'}", (double)ticks);
    assert_in_range(after.heap, 0, before.heap + HEAP_SLACK);
    assert_in_range(after.mappings, 0, before.mappings + MAPPINGS_SLACK);
    assert_int_equal(after.policy_mappings, before.policy_mappings);
    assert_int_equal(after.descriptors, before.descriptors);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(ten_thousand_swaps_lose_no_count_and_leave_nothing_behind),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
