/* Cut-overs that several hosts decide together. Since 1.1.
 *
 * An arbiter is a durable table that the hosts share, with one record for each id and an atomic
 * compare-and-swap. It needs to know no rule. The library gives a verdict, an approval or an abort
 * only once the arbiter has taken it, and fails with the arbiter's error otherwise. It asks too
 * when a cut-over starts, begins or ceases to settle, has a target diverge, or waits only for
 * approval. Other holds, and verdicts that the gate knows, cost the arbiter nothing.
 *
 * A few times a second, for each gate, the host hands over what has changed:
 *
 *     tidegate_cutover_learnt(gate, &news.after, &error);
 *     ... fetch the records with a later version ...
 *     tidegate_cutover_learn(gate, TIDEGATE_NOW, &news, &error);
 *     tidegate_cutover_offer(gate, TIDEGATE_NOW, &error);
 *
 * Until a gate has had complete news, a route that depends on an `after` rule is
 * TIDEGATE_REJECTED_UNAVAILABLE, unless the rule's id has a known verdict or has been looked up.
 * A stored open cut-over that the arbiter lacks cannot end until then, and is dropped if the
 * arbiter has as many verdicts as a gate keeps. */
#ifndef TIDEGATE_HOST_ARBITER_H
#define TIDEGATE_HOST_ARBITER_H

#include <tidegate/host/cutover.h>

/* How many diverged targets of one cut-over the hosts share. Each remembers any more by itself. */
#define TIDEGATE_DIVERGENCES_MAX 8

/* It comes in arrays, so it never grows. */
struct tidegate_divergence {
    int64_t target;   /* a digest of its id; never negative */
    int64_t frontier; /* 0 in an unused one */
};

/* Where one cut-over stands for all the hosts. An arbiter sets `version`, and keeps the rest as it
 * was given. */
struct tidegate_cutover_record {
    uint32_t size;
    uint32_t ruling; /* enum tidegate_ruling; a hold while it is open */
    uint32_t reason; /* enum tidegate_cutover_reason */
    bool approved;
    bool kept; /* an `after` rule has named it, so the arbiter must never forget it */
    /* Greater than that of every earlier write to the gate's records. 0 if there is no record. */
    int64_t version;
    int64_t started; /* Unix milliseconds */
    int64_t changed; /* likewise; of a verdict, its `decided` */
    int64_t lag;
    int64_t settling; /* how often it has begun or ceased to settle */
    struct tidegate_divergence diverged[TIDEGATE_DIVERGENCES_MAX];
    char targets[17]; /* a digest of a verdict's targets, or empty */
    char id[TIDEGATE_ID_MAX + 1];
    char why[TIDEGATE_REASON_MAX + 1]; /* for the audit */
    char padding[5];
};

/* Both calls may wait, and should give up in a time that the gate's callers can bear. */
struct tidegate_arbiter {
    uint32_t size;
    void *context;
    /* Fills in `record` for its `id`, with every write that has been answered. [calling-thread] */
    int (*read)(void *context, const char *gate, struct tidegate_cutover_record *record,
                struct tidegate_error *error);
    /* If the id's version is still that in `record`, stores `record`, gives it its new version and
     * sets `replaced`. Otherwise it does as `read`. A call that fails may take effect, even later,
     * under the same condition. [calling-thread] */
    int (*replace)(void *context, const char *gate, struct tidegate_cutover_record *record,
                   bool *replaced, struct tidegate_error *error);
};

/* For the `prepare` of a host's group: this file's cut-over gates decide nothing without an
 * arbiter, and its `after` rules need no `state_dir`. [reload-thread] */
TIDEGATE_API void tidegate_require_arbiter(struct tidegate_prepare *prepare);

/* `arbiter` is copied. With NULL, as at first, a call that needs one is TIDEGATE_BUSY. No
 * call on a cut-over gate may be in flight. [one-thread] */
TIDEGATE_API int tidegate_set_arbiter(struct tidegate *library,
                                      const struct tidegate_arbiter *arbiter,
                                      struct tidegate_error *error);

/* The records of one gate that were last written after one version, up to another or beyond. */
struct tidegate_cutover_news {
    uint32_t size;
    int64_t after; /* from tidegate_cutover_learnt, or 0 to start over */
    int64_t through;
    bool is_complete; /* the arbiter had nothing later a moment ago */
    size_t count;
    const struct tidegate_cutover_record *const *records; /* oldest first */
};

/* Gives the last `through`. It is 0 for a gate that is new to this process. [thread-safe] */
TIDEGATE_API int tidegate_cutover_learnt(struct tidegate_gate *gate, int64_t *version,
                                         struct tidegate_error *error);

/* Puts the records in force, and stores them in one transaction. They hold even if the store
 * refuses them, and tidegate_upkeep then tries it again. It is TIDEGATE_CONFLICT if `after` is not
 * where the gate stands, as when a reload has made it anew.
 *
 * A verdict that the gate already has is never changed. If the arbiter's differs, that is logged,
 * the audit gets the event "conflict", and calls on the id are TIDEGATE_CONFLICT. [thread-safe] */
TIDEGATE_API int tidegate_cutover_learn(struct tidegate_gate *gate, int64_t now,
                                        const struct tidegate_cutover_news *news,
                                        struct tidegate_error *error);

/* Until the gate has had complete news, this reads up to 32 of the ids that `after` rules wait for,
 * so that their routes need not wait for a long history. [thread-safe] */
TIDEGATE_API int tidegate_cutover_look_up(struct tidegate_gate *gate, int64_t now,
                                          struct tidegate_error *error);

/* Gives the arbiter a few of the things that it lacks: cut-overs from before the host had one, and
 * which verdicts are `kept`. Usually there are none, and it asks nothing. [thread-safe] */
TIDEGATE_API int tidegate_cutover_offer(struct tidegate_gate *gate, int64_t now,
                                        struct tidegate_error *error);

#endif
