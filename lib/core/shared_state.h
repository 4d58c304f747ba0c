/* What the processes of one host agree on. A host of one process has the same, to itself. */
#ifndef LIB_CORE_SHARED_STATE_H
#define LIB_CORE_SHARED_STATE_H

#include "config/trusted_file.h"
#include "util/id_table.h"

#include <stdatomic.h>
#include <sys/stat.h>

struct generation;
struct tidegate;

enum {
    /* No enum tidegate_result: another process had a file accepted during this one's reload. */
    OVERTAKEN = -1
};

/* An accepted file and its policies, in one piece with no pointer. */
struct snapshot {
    size_t size;
    uint64_t generation;
    /* Each is a name, a size_t and that many bytes, with padding. The first is the file itself. */
    _Alignas(max_align_t) char files[];
};

/* Enough of a file's status to tell that it has changed. */
struct file_stamp {
    int64_t device;
    int64_t inode;
    int64_t size;
    int64_t changed_seconds;
    int64_t changed_nanoseconds;
};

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

/* Makes a built generation the one that other processes follow, unless the shared state's
 * publications are no longer `before`: that gives OVERTAKEN. Does nothing with no heap. */
int snapshot_publish(struct tidegate *, uint64_t before, const struct file_bytes *,
                     const struct generation *, struct tidegate_error *);

/* Gives a private copy for free(), and which publication it is. NULL means no memory. */
struct snapshot *snapshot_fetch(struct tidegate *, uint64_t *publication);

/* Points into the snapshot; `bytes` is NULL if it has no such file. The file itself is "". */
struct file_bytes snapshot_file(const struct snapshot *, const char *plugin);

#endif
