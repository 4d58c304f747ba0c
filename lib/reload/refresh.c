/* The work that a host does from a timer: what has changed outside the process, and what failed for
 * a cause that may have passed. */
#include "core/clock.h"
#include "core/instance.h"
#include "core/retirement.h"
#include "core/shared_state.h"
#include "reload/reload.h"
#include "router/commits.h"
#include "router/router.h"
#include "store/store.h"
#include "util/monotonic.h"

enum {
    STABLE_FOR_MS = 200,
};

/* The first half of a file can be a valid file, and loading it would drop the rest's state. So a
 * change counts once the file has stopped changing. Under the shared state's lock. */
static bool is_stable(struct tidegate *library, const struct file_stamp *stamp)
{
    assert_locked(&library->lock);
    int64_t now = tidegate_now(library);

    if (!file_stamps_equal(stamp, &library->seen)) {
        library->seen = *stamp;
        library->seen_since = now;
    }
    return now - library->seen_since >= STABLE_FOR_MS;
}

/* One process claims it, and the others follow that one. */
static bool claim_change(struct tidegate *library)
{
    struct file_stamp stamp = file_stamp_of(library->absolute_config_path);
    struct shared_state *shared = shared_state_lock(library);
    bool has_changed = is_stable(library, &stamp) && !file_stamps_equal(&stamp, &shared->read);

    if (has_changed) {
        shared->read = stamp;
        shared->retry_at = 0;
    }
    shared_state_unlock(library);
    return has_changed;
}

static bool is_due(int64_t time)
{
    return time && monotonic_ms() >= time;
}

/* Almost any refusal may pass with no change to the file: a policy is installed or replaced, or a
 * store's owner exits. An edit since then is not what was asked for, so it waits for a reload,
 * unless the refused one found no file to read or there are no running rules to protect. */
static bool claim_retry(struct tidegate *library)
{
    bool may_be_due = is_due(shared_state_lock(library)->retry_at);

    shared_state_unlock(library);
    if (!may_be_due)
        return false;
    struct file_stamp stamp = file_stamp_of(library->absolute_config_path);
    struct shared_state *shared = shared_state_lock(library);
    bool takes_edits = shared->was_unreadable || !library->current;
    bool is_claimed = is_due(shared->retry_at) && (file_stamps_equal(&stamp, &shared->read) ||
                                                   (takes_edits && is_stable(library, &stamp)));

    if (is_claimed) {
        shared->read = stamp;
        shared->retry_at = 0;
    }
    shared_state_unlock(library);
    return is_claimed;
}

static void catch_up(struct tidegate *library)
{
    int64_t step = clock_step(library, atomic_load(&library->correction));

    if (!step && !is_due(atomic_load(&library->save_at)))
        return;
    atomic_fetch_add(&library->correction, step);
    atomic_store(&library->save_at, 0);

    struct generation *generation = generation_acquire(library);
    bool owns_store = generation && library->store && !library->store->is_peek;
    int64_t began = monotonic_ms();
    bool is_saved = true;

    for (size_t index = 0; owns_store && index < generation->binding_count; index++)
        if (generation->bindings[index].kind->catch_up)
            is_saved &=
                generation->bindings[index].kind->catch_up(generation->bindings[index].instance);
    generation_release(generation);
    if (!is_saved)
        atomic_store(&library->save_at, retry_time(began));
}

bool tidegate_upkeep(struct tidegate *library)
{
    atomic_store(&library->has_upkeep, true);
    catch_up(library);
    pins_upkeep(library);
    return claim_retry(library) && reload_again(library) == TIDEGATE_OK;
}

int tidegate_refresh(struct tidegate *library, struct tidegate_error *error)
{
    /* Unlike tidegate_follow, this tries again after a failure. */
    atomic_store(&library->attempted, atomic_load(&library->publication));
    int result =
        claim_change(library) ? tidegate_reload(library, error) : tidegate_follow(library, error);

    (void)tidegate_upkeep(library);
    retired_collect(library);
    if (library->options.peek_state_dir)
        commits_refresh(library);
    return result;
}
