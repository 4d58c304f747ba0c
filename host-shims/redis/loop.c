#include "loop.h"

#include "pacing.h"
#include "shim.h"
#include "turns.h"

#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* The server's own timers count in milliseconds, which would force long batches or few. */
static int timer = -1;
/* Only the timer or a command sets this. If the time alone did, a busy server would never get a
 * turn without a batch in it. */
static bool is_due = true;

static void on_timer(int descriptor, void *unused, int events)
{
    uint64_t expirations = 0;

    (void)unused, (void)events;
    if (read(descriptor, &expirations, sizeof expirations) > 0)
        loop_reconsider();
}

void loop_reconsider(void)
{
    is_due = true;
}

static void do_what_is_due(struct context *context)
{
    int64_t now = monotonic_us();
    int64_t due_at = NEVER;

    is_due = false;
    redis.AutoMemory(context);
    if (tidegate_upkeep(shim.library))
        shim_announce_reload();
    /* Paced work goes last. A step may pause writes, as a failover's does, and a write that was
     * made but not yet replicated would then abort the server. */
    EACH_JOB_KIND (kind) {
        int64_t step_at = (*kind)->step ? (*kind)->step(context, now) : NEVER;
        due_at = MIN(due_at, step_at);
    }
    EACH_JOB_KIND (kind) {
        int64_t pacing_at = (*kind)->paced_work ? pacing_step(context, now, *kind) : NEVER;
        due_at = MIN(due_at, pacing_at);
    }

    const struct itimerspec when = {.it_value = {due_at / 1000000, due_at % 1000000 * 1000}};
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void on_loop_event(struct context *context, struct event event, uint64_t phase,
                          void *details)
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
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    return timer >= 0 && redis.EventLoopAdd(timer, API_READABLE, on_timer, NULL) == API_OK &&
           redis.SubscribeToServerEvent(context, EVENT_LOOP, on_loop_event) == API_OK;
}

void loop_stop(void)
{
    turns_ignore();
    if (timer < 0)
        return;
    redis.EventLoopDel(timer, API_READABLE);
    close(timer);
    timer = -1;
}
