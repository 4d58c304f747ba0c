#include "turns.h"

#include "shim.h"
#include "util/core_wait.h"

#include <sys/param.h>

/* Times are in microseconds. */
enum {
    /* The kernel is asked for the wait for a core after a turn with this much time unexplained, */
    NOTABLE_WAIT = 100,
    /* and otherwise this often, so that short waits do not pile up into a long one. */
    CORE_WAIT_SPACING = 1000,
};

struct instant {
    int64_t wall;
    int64_t cpu;
};

static struct turns {
    struct tidegate_meter *meter; /* NULL unless watching */
    struct core_wait core_wait;
    struct instant taken;
    struct instant woke;
    int64_t slept_at;
    int64_t last_turn;
    int64_t gap; /* between the last turn and this one */
} turns;

static struct instant this_instant(void)
{
    return (struct instant){monotonic_us(), nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) / 1000};
}

void turns_watch(struct tidegate_meter *meter)
{
    struct instant now = this_instant();

    turns_ignore();
    turns = (struct turns){meter, core_wait_open(), .taken = now, .woke = now};
}

void turns_ignore(void)
{
    if (turns.meter)
        core_wait_close(&turns.core_wait);
    turns.meter = NULL;
}

void turns_note_sleeping(void)
{
    if (turns.meter)
        turns.slept_at = monotonic_us();
}

/* The time since the last waking in which the loop could not have served a new request. Its CPU
 * time covers the replies, which are written after the server says that it will sleep. The clock
 * covers a command that waited for something else, such as the disk. */
static int64_t turn_until(struct instant now)
{
    int64_t span = now.wall - turns.woke.wall;
    int64_t cpu = now.cpu - turns.woke.cpu;
    int64_t core_wait = core_wait_take(&turns.core_wait, now.wall,
                                       span - cpu >= NOTABLE_WAIT ? 0 : CORE_WAIT_SPACING);

    return MIN(MAX(cpu + core_wait, turns.slept_at - turns.woke.wall), span);
}

void turns_note_waking(void)
{
    if (!turns.meter)
        return;
    struct instant now = this_instant();
    int64_t turn = turn_until(now);
    /* A request that came during the last turn waited for the end of that one too. */
    int64_t wait = turn + MAX(turns.last_turn - turns.gap, 0);

    turns.last_turn = turn;
    turns.gap = now.wall - turns.woke.wall - turn;
    turns.woke = now;
    /* Requests fall due evenly in time, whether or not a pool lets them be sent, so each
     * microsecond counts as one. Those that find the loop asleep wait for nothing. */
    tidegate_meter_add_waits(turns.meter, (double)turn, wait, wait);
    tidegate_meter_add_waits(turns.meter, (double)turns.gap, 0, 0);
}

struct tidegate_reading turns_take_cpu(void)
{
    struct instant before = turns.taken;

    turns.taken = this_instant();
    return (struct tidegate_reading){true, 100 * (double)(turns.taken.cpu - before.cpu) /
                                               (double)MAX(turns.taken.wall - before.wall, 1)};
}
