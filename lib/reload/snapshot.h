/* The accepted file and its policies in shared memory, where a host's other processes find them. */
#ifndef LIB_RELOAD_SNAPSHOT_H
#define LIB_RELOAD_SNAPSHOT_H

#include "config/trusted_file.h"
#include "core/generation.h"
#include "core/shared_state.h"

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

/* Makes a built generation the one that other processes follow, unless the shared state's
 * publications are no longer `before`: that gives OVERTAKEN. Does nothing with no heap. */
int snapshot_publish(struct tidegate *, uint64_t before, const struct file_bytes *,
                     const struct generation *, struct tidegate_error *);

/* Gives a private copy for free(), and which publication it is. NULL means no memory. */
struct snapshot *snapshot_fetch(struct tidegate *, uint64_t *publication);

/* Points into the snapshot; `bytes` is NULL if it has no such file. The file itself is "". */
struct file_bytes snapshot_file(const struct snapshot *, const char *plugin);

#endif
