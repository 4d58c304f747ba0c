/* What the processes of one host agree on: the accepted file, the outcome of reloads, the
 * routers' backend tables and which cut-overs have committed.
 *
 * It lives in the host's shared memory, which has the same address in every process, so it may
 * hold pointers into that memory but no others. A host of one process has the same struct on its
 * own heap, so both take one code path. `publications` counts the files accepted by any process.
 * Each compares that, with no lock, with the one that it has in force, and loads the snapshot
 * when they differ. */
#ifndef LIB_CORE_SHARED_STATE_H
#define LIB_CORE_SHARED_STATE_H

#include "core/library.h"
#include "util/id_table.h"

/* What a search of another process's store for commits saw. */
struct peeked {
    uint64_t generation; /* 0 unless the search may stand for later ones */
    struct file_stamp store;
};

/* How those searches are going. Times are monotonic microseconds. */
struct peeks {
    int64_t began; /* the latest */
    struct peeked seen;
    int64_t failing_since; /* or 0 */
    struct tidegate_error fault;
};

struct commit_flag {
    struct id_link link;
    atomic_bool is_set;
};

/* The heap's lock guards it, or the library's own where there is no heap. */
struct shared_state {
    _Atomic uint64_t publications;
    struct snapshot *snapshot;
    struct file_stamp read; /* the file, when a reload last read it */
    /* When to try a refused file again, in monotonic milliseconds; 0 for never. */
    int64_t retry_at;
    bool was_unreadable; /* so what was refused was no version of it in particular */
    uint64_t failed_reloads;
    struct tidegate_error last_reload;
    struct id_table backend_tables;
    struct id_table commit_flags;
    struct peeks peeks;
};

/* False means no memory. */
bool shared_state_join(struct tidegate *);
void shared_state_leave(struct tidegate *);
struct shared_state *shared_state_lock(struct tidegate *);
void shared_state_unlock(struct tidegate *);

/* Finds or makes the flag that says, to every process, that a cut-over has committed. It needs a
 * heap, and lasts as long as that does. NULL means no memory. */
atomic_bool *shared_state_commit_flag(struct tidegate *, const char *gate, const char *id);

/* Whether this process's file is the newest that any has accepted. */
bool shared_state_is_current(const struct tidegate *);

#endif
