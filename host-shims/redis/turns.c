#include "turns.h"

#include "shim.h"

#include <sys/param.h>

enum {
    /* A turn counts once for each of these that it spans, as requests arrive evenly in time. */
    SAMPLE_MICROSECONDS = 50,
    SAMPLES_PER_TURN_MAX = 10000,
};

struct instant {
    int64_t wall;
    int64_t cpu;
};

static struct turns {
    bool is_watching;
    struct instant taken;
    struct instant woke;
    int64_t last_turn;
    int64_t gap; /* between the last turn and this one */
    int64_t busy;
    struct tidegate_latencies waits;
} turns;

static struct instant this_instant(void)
{
    return (struct instant){monotonic_us(), nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) / 1000};
}

void turns_watch(void)
{
    struct instant now = this_instant();

    turns = (struct turns){.is_watching = true, .taken = now, .woke = now};
}

void turns_ignore(void)
{
    turns.is_watching = false;
}

void turns_note_waking(void)
{
    if (!turns.is_watching)
        return;
    struct instant now = this_instant();
    /* In CPU time. That covers the replies, which are written after the server says that it will
     * sleep, and leaves out stalls of the machine, which no pacing would shorten. */
    int64_t turn = now.cpu - turns.woke.cpu;
    /* A request that came during the last turn waited for the end of that one too. */
    int64_t wait = turn + MAX(turns.last_turn - turns.gap, 0);
    int64_t samples = (turns.busy % SAMPLE_MICROSECONDS + turn) / SAMPLE_MICROSECONDS;

    for (samples = MIN(samples, SAMPLES_PER_TURN_MAX); samples > 0; samples--)
        tidegate_latencies_add(&turns.waits, wait);
    turns.busy += turn;
    turns.last_turn = turn;
    turns.gap = MAX(now.wall - turns.woke.wall - turn, 0);
    turns.woke = now;
}

struct turn_readings turns_take(void)
{
    struct instant now = this_instant();
    double span = (double)MAX(now.wall - turns.taken.wall, 1);
    /* A request that finds the loop asleep waits for nothing, and is not in the histogram. */
    double quantile = 1 - 0.01 * span / (double)MAX(turns.busy, 1);
    struct turn_readings readings = {
        .wait = {true, tidegate_latencies_take(&turns.waits, quantile, NULL).value},
        .cpu = {true, 100 * (double)(now.cpu - turns.taken.cpu) / span},
    };

    turns.taken = now;
    turns.busy = 0;
    return readings;
}
