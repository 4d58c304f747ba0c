/* The state behind a host's struct tidegate, and the library's locks.
 *
 * A thread takes locks only in this order, and may skip any:
 *
 *   1. `reload_lock`       One reload at a time. Held while files are read and policies load.
 *   2. `control_lock`      One operator's action on a monitor or router at a time. Held while it
 *                          is stored, so that the instance's own lock can stay free.
 *   3. A gate's            Its binding and state. Held while a verdict or a run is stored.
 *   4. Another instance's  The same for a monitor or router. Released before a write to the store.
 *   5. The store's         One transaction at a time.
 *   6. `lock`              The lists of instances, generations and readers. Only held briefly.
 *   7. The shared heap's   The host's lock over the memory that its processes share.
 *
 * A gate comes before the others because a maintenance gate reads its monitor. A plain route
 * takes no lock at all: core/retirement.h says how that is safe. Debug builds check with
 * assert_locked that a function has the lock it needs. */
#ifndef LIB_CORE_LIBRARY_H
#define LIB_CORE_LIBRARY_H

#include "util/debug.h"
#include "util/file_stamp.h"
#include "util/sized.h"

#include <pthread.h>
#include <sha2.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <tidegate/host/arbiter.h>
#include <tidegate/host/library.h>

struct tidegate {
    /* Constant after open. `config_path` there is as the host gave it. */
    struct tidegate_options options;
    char *absolute_config_path;
    int64_t wall_minus_monotonic;
    struct shared_state *shared;
    /* By section. It is given here so that core/ depends on no kind of instance. */
    const struct section_state_type *section_states;

    /* Zeroed until the host sets one. It is only called with no lock held. */
    struct tidegate_arbiter arbiter;

    /* NULL without `state_dir`. Constant from the first commit on. */
    struct store *store;

    /* Held while an operator's action on a monitor or router is stored and put in force. The
     * instance's own lock is then free during the write, so no tick or route waits for the disk. */
    pthread_mutex_t control_lock;
    atomic_bool has_upkeep; /* the host calls tidegate_upkeep, so ticks leave their writes to it */
    /* When that should next bring the store up to date, in monotonic milliseconds, or 0. */
    _Atomic int64_t save_at;
    _Atomic int64_t correction; /* the steps of the system's clock that it has seen */

    atomic_size_t client_count; /* of all monitors */
    atomic_bool is_member;      /* of a fleet, so that each monitor has only a share of its limit */

    pthread_mutex_t reload_lock;
    /* libconfig can leak on a syntax error, so the same bad bytes are not parsed twice. */
    char unparsable_sha256[SHA256_DIGEST_STRING_LENGTH];
    struct tidegate_error unparsable_error;

    /* The number of the generation that answers. Storing it is what commits a reload. */
    _Atomic uint64_t in_force;
    /* For readers, who take no lock. Stored just before `in_force`. */
    struct generation *_Atomic serving;
    atomic_bool has_retired;
    /* Of the shared state's publications, the one that is in force here and the last that was
     * tried. */
    _Atomic uint64_t publication;
    _Atomic uint64_t attempted;

    char cache_line_gap[128]; /* so that taking the lock does not slow the readers of what is above
                               */
    pthread_mutex_t lock;     /* guards the rest, and is only ever held briefly */
    void *instances;          /* a tsearch tree */
    struct generation *current;
    struct generation *retired; /* the newest of those that a reader may still be in */
    LIST_HEAD(, reader) readers;
    struct file_stamp seen; /* the file, when tidegate_refresh last looked */
    int64_t seen_since;
};

/* The folder of the shipped policies, for the caller to free. */
char *library_default_policy_dir(void);

/* Something is in force that the store lacks. */
static inline void library_save_soon(struct tidegate *library)
{
    atomic_store(&library->save_at, 1);
}

void library_log(const struct tidegate *, enum tidegate_log_level, const char *format, ...)
    TIDEGATE_PRINTF(3, 4);

/* Refuses a host's struct that is too small, or that sets a member which we lack. */
int library_refuse_size(const char *type, struct tidegate_error *);

#endif
