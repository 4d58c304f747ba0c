#include "run/pacing.h"

#include "io/fetch.h"
#include "run/followed_monitor.h"
#include "run/local_monitor.h"
#include "run/progress_line.h"
#include "util/monotonic.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    CLOSE_PATIENCE_MS = 100,
    FORFEIT_WAIT = 1000, /* microseconds */
};

struct pacing {
    struct pacing_state state;
    bool follows; /* a daemon, so `followed` is in use and not `local` */
    struct local_monitor local;
    struct followed_monitor followed;
    struct progress_line progress;
};

static struct pacing *allocate(const struct arguments *arguments, enum pacing_unit unit,
                               struct pacing_bounds bounds)
{
    struct pacing *pacing = calloc(1, sizeof *pacing);
    pthread_condattr_t attributes;

    if (!pacing)
        return NULL;
    pacing->follows = command_option_value(arguments, "monitor") != NULL;
    pacing->state.unit = unit;
    pacing->state.bounds = bounds;
    pthread_mutex_init(&pacing->state.lock, NULL);
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&pacing->state.changed, &attributes);
    pthread_condattr_destroy(&attributes);
    progress_line_open(&pacing->progress, &pacing->state,
                       command_option_value(arguments, "quiet") != NULL);
    return pacing;
}

int pacing_open(const struct arguments *arguments, enum pacing_unit unit, struct pacing **opened)
{
    struct pacing_bounds bounds;
    struct tidegate_error error;
    int code = pacing_options_check(arguments, unit, &bounds);

    *opened = NULL;
    if (code)
        return code;
    if (!fetch_start(&error))
        return command_fail(EXIT_REFUSED, "%s", error.message);
    struct pacing *pacing = allocate(arguments, unit, bounds);
    if (!pacing)
        return command_fail(EXIT_REFUSED, "out of memory");
    code = pacing->follows ? followed_monitor_open(&pacing->followed, &pacing->state, arguments)
                           : local_monitor_open(&pacing->local, &pacing->state, arguments);
    if (code)
        pacing_close(pacing);
    else
        *opened = pacing;
    return code;
}

int pacing_start(struct pacing *pacing)
{
    int code = pacing->follows ? followed_monitor_start(&pacing->followed)
                               : local_monitor_start(&pacing->local);

    return code ? code : progress_line_start(&pacing->progress);
}

static bool runs_all_the_time(const struct pacing_state *state)
{
    return state->unit == PACING_TIME && state->limit >= PACING_FULL_TIME;
}

struct tidegate_turn pacing_ask(struct pacing *pacing)
{
    struct pacing_state *state = &pacing->state;

    pthread_mutex_lock(&state->lock);
    int64_t now = monotonic_us();
    struct tidegate_turn turn = tidegate_pacer_ask(&state->pacer, now);
    if (state->is_quota_spent && state->limit > state->bounds.floor) {
        /* The lost turn is charged, or the policy would see an idle job and keep its limit. */
        tidegate_pacer_report(&state->pacer, now, (double)turn.batch, (struct tidegate_reading){0});
        turn = (struct tidegate_turn){.wait = MAX(turn.wait, FORFEIT_WAIT)};
    } else if (runs_all_the_time(state)) {
        turn = (struct tidegate_turn){.batch = state->pacer.max_batch};
    }
    if (pacing->follows)
        turn = followed_monitor_allow(&pacing->followed, turn, now);
    pthread_mutex_unlock(&state->lock);
    turn.wait = MIN(turn.wait, PACING_LONGEST_WAIT);
    return turn;
}

void pacing_report(struct pacing *pacing, double done)
{
    struct pacing_state *state = &pacing->state;

    pthread_mutex_lock(&state->lock);
    state->done += done;
    /* At full speed a turn that ran over took nothing extra, so it leaves no debt. */
    if (runs_all_the_time(state))
        done = fmin(done, 2 * (double)state->pacer.max_batch);
    if (pacing->follows)
        followed_monitor_charge(&pacing->followed, done);
    tidegate_pacer_report(&state->pacer, monotonic_us(), done, (struct tidegate_reading){0});
    pthread_mutex_unlock(&state->lock);
}

void pacing_show_progress(struct pacing *pacing, bool is_shown)
{
    progress_line_show(&pacing->progress, is_shown);
}

static bool end_threads(struct pacing_state *state)
{
    const struct timespec deadline = wall_deadline(CLOSE_PATIENCE_MS);
    bool have_ended = true;

    pthread_mutex_lock(&state->lock);
    atomic_store(&state->is_closing, true);
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->lock);
    for (size_t index = 0; index < state->thread_count; index++)
        have_ended &= !pthread_timedjoin_np(state->threads[index], NULL, &deadline);
    return have_ended;
}

static void exit_at_once(int code, void *pacing)
{
    (void)pacing;
    _exit(code);
}

void pacing_close(struct pacing *pacing)
{
    if (!pacing)
        return;
    pacing_show_progress(pacing, false);
    /* A read that hangs must not delay the exit, nor be inside a library that exit tears down. */
    if (!end_threads(&pacing->state)) {
        on_exit(exit_at_once, pacing);
        return;
    }
    if (pacing->follows)
        followed_monitor_close(&pacing->followed);
    else
        local_monitor_close(&pacing->local);
    pthread_mutex_destroy(&pacing->progress.lock);
    pthread_cond_destroy(&pacing->state.changed);
    pthread_mutex_destroy(&pacing->state.lock);
    free(pacing);
}
