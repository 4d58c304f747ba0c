/* A partition, and the events that move it between replicas. Shared by hosts and policies. */
#ifndef TIDEGATE_REASSIGN_H
#define TIDEGATE_REASSIGN_H

#include <tidegate/base.h>

/* Old and new replicas together. */
#define TIDEGATE_MEMBERS_MAX 64

/* Distinct replica ids that are not negative, in order. */
struct tidegate_members {
    size_t count;
    int64_t ids[TIDEGATE_MEMBERS_MAX];
};

enum tidegate_storage {
    TIDEGATE_CLASSIC,  /* local logs */
    TIDEGATE_DISKLESS, /* born on object storage */
    TIDEGATE_SWITCHED, /* records below `seal` exist only in local logs */
};

/* It is staged while `adding` or `removing` has a member. */
struct tidegate_partition {
    uint32_t size;
    uint32_t storage;       /* enum tidegate_storage */
    int64_t high_watermark; /* negative is unknown */
    int64_t seal;           /* likewise */
    int64_t min_isr;        /* at least 1 */
    int64_t leader;         /* or TIDEGATE_NONE */
    struct tidegate_members replicas;
    struct tidegate_members isr; /* in sync */
    struct tidegate_members adding;
    struct tidegate_members removing;
    struct tidegate_members elr; /* out of sync, but eligible to lead */
    /* Only in an answer: who may leave the classic fetcher for consolidation. */
    struct tidegate_members hand_off;
};

enum tidegate_reassign_event {
    TIDEGATE_REASSIGN_START,
    TIDEGATE_REASSIGN_PROGRESS,
    TIDEGATE_REASSIGN_ISR,
    TIDEGATE_REASSIGN_CANCEL,
};

struct tidegate_reassignment {
    uint32_t size;
    uint32_t event;                  /* enum tidegate_reassign_event */
    struct tidegate_members target;  /* start */
    int64_t replica;                 /* progress */
    int64_t offset;                  /* progress */
    struct tidegate_members isr;     /* isr */
    struct tidegate_members unclean; /* isr: who shut down uncleanly, and may have lost records */
};

static inline bool tidegate_members_have(const struct tidegate_members *members, int64_t id)
{
    for (size_t index = 0; index < members->count; index++)
        if (members->ids[index] == id)
            return true;
    return false;
}

/* How many of `members` are among `others` too. */
static inline size_t tidegate_members_shared(const struct tidegate_members *members,
                                             const struct tidegate_members *others)
{
    size_t count = 0;

    for (size_t index = 0; index < members->count; index++)
        count += tidegate_members_have(others, members->ids[index]);
    return count;
}

static inline bool tidegate_members_within(const struct tidegate_members *members,
                                           const struct tidegate_members *others)
{
    return tidegate_members_shared(members, others) == members->count;
}

static inline bool tidegate_partition_is_staged(const struct tidegate_partition *partition)
{
    return partition->adding.count || partition->removing.count;
}

#endif
