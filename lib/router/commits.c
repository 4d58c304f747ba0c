#include "router/commits.h"

#include "core/shared_state.h"
#include "router/router.h"
#include "store/store.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

enum {
    /* A write need not change a file's times if it follows another within their resolution. */
    TIMES_SETTLE_SECONDS = 2,
    /* The owner locks the store for each write, so a brief lock is no fault. */
    LOCK_GRACE_US = 1000000,
};

/* Visits the milestones of its routers that are not reached, until `visit` returns true. */
static bool any_awaited(const struct generation *generation,
                        bool (*visit)(void *context, struct milestone *), void *context)
{
    for (size_t index = 0; generation && index < generation->binding_count; index++) {
        const struct binding *binding = &generation->bindings[index];
        const struct router_rules *rules = is_router(binding) ? router_rules(binding) : NULL;

        for (size_t at = 0; rules && at < rules->milestone_count; at++)
            if (!atomic_load(rules->milestones[at]->reached) &&
                visit(context, rules->milestones[at]))
                return true;
    }
    return false;
}

/* NULL stands for any. */
static bool is_wanted(void *wanted, struct milestone *milestone)
{
    return !wanted || milestone == wanted;
}

static bool is_new_to(void *running, struct milestone *milestone)
{
    return !any_awaited(running, is_wanted, milestone);
}

static bool look_up(void *store, struct milestone *milestone)
{
    for (sqlite3_stmt *rows = store_query(
             store, "SELECT 1 FROM cutovers WHERE gate = ? AND id = ? AND verdict = 'commit'", "tt",
             milestone->gate, id_of(milestone));
         store_row(store, rows);)
        atomic_store(milestone->reached, true);
    return false;
}

/* Opens the store afresh, since it may be newer than this process. */
static int read_commits(const struct generation *generation, struct tidegate_error *error)
{
    struct store *store = NULL;
    int result = store_try_peek(generation->state_dir, &store, error);

    if (!store)
        return result;
    store_begin(store);
    (void)any_awaited(generation, look_up, store);
    result = store_end(store, error);
    store_close(store);
    return result;
}

int commits_restore(const struct generation *generation, struct tidegate_error *error)
{
    return any_awaited(generation, is_new_to, generation->library->current)
               ? read_commits(generation, error)
               : TIDEGATE_OK;
}

/* Whether the store or the rules have changed since any process last read the store. */
static bool may_have_changed(const struct generation *generation, struct peeked *peeked)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/" STORE_FILE_NAME, generation->state_dir);
    time_t settled_before = time(NULL) - TIMES_SETTLE_SECONDS;
    *peeked = (struct peeked){generation->number, file_stamp_of(path)};
    const struct shared_state *shared = shared_state_lock(generation->library);
    bool is_new = memcmp(peeked, &shared->peeks.seen, sizeof *peeked) != 0;
    shared_state_unlock(generation->library);
    if (peeked->store.changed_seconds >= settled_before)
        peeked->generation = 0;
    return is_new;
}

/* Returns whether a run of failures has just been reported. */
static bool note_peek(struct peeks *peeks, int64_t began, struct peeked peeked,
                      const struct tidegate_error *outcome)
{
    bool was_reported = peeks->fault.code != TIDEGATE_OK;

    /* Another process has looked since. */
    if (began < peeks->began)
        return false;
    peeks->began = began;
    peeks->seen = outcome->code ? (struct peeked){0} : peeked;
    if (!outcome->code || !peeks->failing_since)
        peeks->failing_since = outcome->code ? began : 0;
    if (outcome->code != TIDEGATE_BUSY || began - peeks->failing_since >= LOCK_GRACE_US)
        peeks->fault = *outcome;
    return !was_reported && peeks->fault.code;
}

void commits_refresh(struct tidegate *library)
{
    struct generation *generation = generation_acquire(library);
    bool is_awaiting = any_awaited(generation, is_wanted, NULL);
    struct tidegate_error outcome = {0};
    struct peeked peeked = {0};
    int64_t began = monotonic_us();

    if (!is_awaiting || may_have_changed(generation, &peeked)) {
        if (is_awaiting && read_commits(generation, &outcome))
            error_prefix(&outcome, "`after` rules see no new commit: ");
        bool is_first = note_peek(&shared_state_lock(library)->peeks, began, peeked, &outcome);
        shared_state_unlock(library);
        if (is_first)
            library_log(library, TIDEGATE_LOG_ERROR, "%s", outcome.message);
    }
    generation_release(generation);
}
