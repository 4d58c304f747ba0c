/* The reassign hook: when a replica may join, lead or leave a partition. */
#ifndef TIDEGATE_POLICY_REASSIGN_H
#define TIDEGATE_POLICY_REASSIGN_H

#include <tidegate/reassign.h>
#include <tidegate/settings.h>

#define TIDEGATE_REASSIGN_HOOK "tidegate.reassign/1"

/* Owned by the library. It and all that it points to are valid only during the call. */
struct tidegate_reassign_call {
    uint32_t size;
    const void *config; /* from `prepare` */
    /* Checked: no list repeats an id, and `isr`, `adding` and `removing` are among `replicas`. */
    const struct tidegate_partition *partition;
    const struct tidegate_reassignment *reassignment;
    void *scratch;   /* writable; NULL when none is declared */
    double *metrics; /* writable; in the order declared */
};

struct tidegate_reassign_calls {
    uint32_t size;
    /* Optional. As a monitor's. [reload-thread] */
    int (*prepare)(struct tidegate_prepare *prepare);
    /* `next` arrives as a copy of the partition. To refuse the event, write a message to `refusal`
     * and return TIDEGATE_BAD_REQUEST, TIDEGATE_CONFLICT, TIDEGATE_TOO_LARGE or TIDEGATE_BUSY. Any
     * other failure, or a leader or list outside the replicas, leaves the host's partition as it
     * was. [instance-lock] */
    int (*decide)(const struct tidegate_reassign_call *call, struct tidegate_partition *next,
                  struct tidegate_error *refusal);
};

#endif
