/* What the job's thread shares with the threads that pace it. None holds `lock` while it waits for
 * a source, a daemon or stderr, so asking for a turn never blocks. */
#ifndef CLI_RUN_PACING_STATE_H
#define CLI_RUN_PACING_STATE_H

#include "run/pacing_options.h"

#include <pthread.h>
#include <stdatomic.h>
#include <tidegate/host/pacer.h>

enum {
    PACING_THREADS_MAX = 3
};

struct pacing_state {
    enum pacing_unit unit;
    struct pacing_bounds bounds;
    atomic_bool is_closing;
    pthread_t threads[PACING_THREADS_MAX];
    size_t thread_count;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct tidegate_pacer pacer;
    int64_t limit;
    bool is_quota_spent;
    double done;
    char status[160];           /* why the limit is what it is, for the progress line */
    struct tidegate_error loss; /* has a code while the source or the daemon is lost */
};

/* Starts a thread that blocks every signal. Returns an exit code. */
int pacing_spawn(struct pacing_state *, void *(*run)(void *), void *context);

/* Both need the lock, and let go of it meanwhile. The first also returns when `changed` is
 * signalled. Each is false once pacing is closing. Times are monotonic microseconds. */
bool pacing_await(struct pacing_state *, int64_t until);
bool pacing_sleep(struct pacing_state *, int64_t until);

/* Needs the lock. */
void pacing_set_limit(struct pacing_state *, int64_t now, int64_t limit);

#endif
