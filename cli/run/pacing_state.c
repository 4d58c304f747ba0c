#include "run/pacing_state.h"

#include "util/monotonic.h"

#include <assert.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* In microseconds. A shorter turn would be mostly the cost of stopping the job. */
    SHORTEST_TURN = 2000,
    LONGEST_TURN = 10000,
    TURN_PERIOD = 50000,
    LARGEST_BATCH_BYTES = 1 << 20,
};

int pacing_spawn(struct pacing_state *state, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t before;

    assert(state->thread_count < PACING_THREADS_MAX);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&state->threads[state->thread_count], NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause)
        return command_fail(EXIT_REFUSED, "cannot start a thread: %s", strerrordesc_np(cause));
    state->thread_count++;
    return EXIT_OK;
}

bool pacing_await(struct pacing_state *state, int64_t until)
{
    const struct timespec deadline = {until / 1000000, until % 1000000 * 1000};

    if (!atomic_load(&state->is_closing))
        pthread_cond_timedwait(&state->changed, &state->lock, &deadline);
    return !atomic_load(&state->is_closing);
}

bool pacing_sleep(struct pacing_state *state, int64_t until)
{
    while (monotonic_us() < until && pacing_await(state, until))
        continue;
    return !atomic_load(&state->is_closing);
}

void pacing_set_limit(struct pacing_state *state, int64_t now, int64_t limit)
{
    state->limit = limit;
    state->pacer.max_batch = state->unit == PACING_TIME ? LONGEST_TURN : LARGEST_BATCH_BYTES;
    if (state->unit == PACING_TIME && limit > 0)
        state->pacer.batch_time = MAX(TURN_PERIOD, INT64_C(1000000) * SHORTEST_TURN / limit);
    tidegate_pacer_set_limit(&state->pacer, now, limit);
}
