#include "loop.h"

#include "jobs/delete/queue.h"
#include "jobs/failover/failover.h"
#include "pacing.h"
#include "shim.h"
#include "turns.h"

#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* The server's own timers count in milliseconds, which would force long batches or few. */
static int alarm_clock = -1;
/* Only the alarm or a command sets this. If the time alone did, a busy server would never get a
 * turn without a batch in it. */
static bool is_due = true;

static void silence(int descriptor, void *unused, int events)
{
    uint64_t rings = 0;

    (void)unused, (void)events;
    if (read(descriptor, &rings, sizeof rings) > 0)
        loop_reconsider();
}

void loop_reconsider(void)
{
    is_due = true;
}

static void do_what_is_due(struct context *context)
{
    int64_t now = monotonic_us();

    is_due = false;
    redis.AutoMemory(context);
    if (tidegate_upkeep(shim.library)) {
        jobs_hear_reload();
        failover_hear_reload();
    }
    /* The failover goes first: it pauses writes, and a delete that was made but not yet
     * replicated would then abort the server. */
    int64_t failover_at = failover_step(context, now);
    int64_t pacing_at = pacing_step(context, now);

    int64_t due_at = MIN(failover_at, pacing_at);
    const struct itimerspec when = {.it_value = {due_at / 1000000, due_at % 1000000 * 1000}};
    timerfd_settime(alarm_clock, TFD_TIMER_ABSTIME, &when, NULL);
}

static void hear_loop(struct context *context, struct event event, uint64_t phase, void *details)
{
    (void)event, (void)details;
    if (phase != API_BEFORE_SLEEP) {
        turns_note_waking();
        return;
    }
    if (is_due)
        do_what_is_due(context);
    turns_note_sleeping();
}

bool loop_start(struct context *context)
{
    alarm_clock = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    return alarm_clock >= 0 &&
           redis.EventLoopAdd(alarm_clock, API_READABLE, silence, NULL) == API_OK &&
           redis.SubscribeToServerEvent(context, EVENT_LOOP, hear_loop) == API_OK;
}

void loop_stop(void)
{
    turns_ignore();
    if (alarm_clock < 0)
        return;
    redis.EventLoopDel(alarm_clock, API_READABLE);
    close(alarm_clock);
    alarm_clock = -1;
}
