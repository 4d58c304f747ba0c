/* Noticing, for a host with no reload of its own, what has changed outside the process. */
#include "cutover/milestone.h"
#include "generation.h"
#include "reload.h"

struct stamp stamp_of(const char *path)
{
    struct stat status;

    if (stat(path, &status))
        return (struct stamp){0};
    return (struct stamp){(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
                          status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

static bool is_same(const struct stamp *stamp, const struct stamp *other)
{
    return !memcmp(stamp, other, sizeof *stamp);
}

/* The first half of a file can be a valid file, and loading it would drop the rest's state. So a
 * change counts once it has stood still. One process claims it, and the others follow that one. */
static bool claim_change(struct tidegate *library)
{
    enum {
        STILL_FOR_MS = 200
    };
    struct stamp stamp = stamp_of(library->absolute_config_path);
    int64_t now = tidegate_now(library);
    struct commons *commons = commons_lock(library);

    if (!is_same(&stamp, &library->seen)) {
        library->seen = stamp;
        library->seen_since = now;
    }
    bool has_changed =
        now - library->seen_since >= STILL_FOR_MS && !is_same(&stamp, &commons->read);
    if (has_changed)
        commons->read = stamp;
    commons_unlock(library);
    return has_changed;
}

int tidegate_refresh(struct tidegate *library, struct tidegate_error *error)
{
    /* Unlike tidegate_follow, this tries again after a failure. */
    atomic_store(&library->attempted, atomic_load(&library->publication));
    int result =
        claim_change(library) ? tidegate_reload(library, error) : tidegate_follow(library, error);

    retired_collect(library);
    if (library->options.peek_state_dir)
        milestones_peek(library);
    return result;
}
