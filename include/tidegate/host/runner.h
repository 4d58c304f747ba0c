/* The whole maintenance protocol, for a host that supplies only its own facts and effects. */
#ifndef TIDEGATE_HOST_RUNNER_H
#define TIDEGATE_HOST_RUNNER_H

#include <tidegate/host/maintenance.h>

struct tidegate_commit_id {
    char text[TIDEGATE_ID_MAX + 1];
};

/* Takes one page of history. `add` copies the commit, and returns false once it wants no more. */
struct tidegate_page {
    uint32_t size;
    /* [calling-thread] */
    bool (*add)(struct tidegate_page *page, const struct tidegate_commit *commit);
    bool gone; /* for the host to set, if it is sure that the history was deleted */
    char padding[7];
    /* Since 1.1. The run's head. A host that can find its child directly need add only that. */
    const char *head;
};

/* What a maintainer's `prepare` fills in. It arrives empty. Since 1.1. */
struct tidegate_draft {
    uint32_t size;
    /* As in a retry. The array is the host's, and must last until its next callback. */
    size_t conflict_count;
    const int64_t *conflicts;
    struct tidegate_commit_id head; /* stays empty if a writer came first */
    char padding[7];
};

/* One kind of maintenance. Each call gets `context`. One that returns false writes its cause to the
 * error's `message`. */
struct tidegate_maintainer {
    uint32_t size;
    void *context;
    /* Holds the resource's writers out, and gives its head. On false, it holds nothing.
     * [calling-thread] */
    bool (*hold)(void *context, const struct tidegate_submission *submission,
                 struct tidegate_commit_id *head, struct tidegate_error *error);
    /* Lets them in, and drops any work that was not published. Follows each `hold` that worked,
     * exactly once, whatever fails. [calling-thread] */
    void (*release)(void *context);
    /* Works on one unit without publishing it, and gives an enum tidegate_outcome.
     * [calling-thread] */
    uint32_t (*work)(void *context, const struct tidegate_work_unit *unit);
    /* Makes one commit that carries `nonce`, only if the resource is still at `head`, and gives an
     * enum tidegate_publication. If in any doubt, it must say TIDEGATE_MAYBE_COMMITTED.
     * [calling-thread] */
    uint32_t (*publish)(void *context, const char *head, const char *nonce);
    /* Adds first-parent history, newest first, starting with `from`, or with the head if that is
     * NULL. It may be asked about any resource that the gate has run on. [calling-thread] */
    bool (*read_history)(void *context, const char *resource, const char *from,
                         struct tidegate_page *page, struct tidegate_error *error);
    /* Since 1.1, and only for a resource whose writers `hold` cannot keep out, so that its head is
     * not used. Called before each `publish`, it readies the commit and gives the head to make it
     * on. If it gives none, or a conflict, or `publish` says TIDEGATE_NOT_COMMITTED, the run
     * retries for as long as the policy allows. On false, the run is cancelled. [calling-thread] */
    bool (*prepare)(void *context, struct tidegate_draft *draft, struct tidegate_error *error);
};

/* Settles each run in doubt that its resource's history can settle. Call it when the host starts.
 * It tries them all, and returns the first failure. [thread-safe] */
TIDEGATE_API int tidegate_settle(struct tidegate_gate *gate, const struct tidegate_maintainer *host,
                                 struct tidegate_error *error);

/* Settles, submits, and takes the run as far as it can go, on the library's clock. An id that has
 * already started runs nothing and gives its record, so a retry is always safe. TIDEGATE_OK means
 * that there is a record, whatever its state. After TIDEGATE_BUSY, try the same id again later or
 * cancel it: it may have been accepted. If the store fails midway, the writers are let in, and the
 * next submit treats the run as after a restart. [thread-safe] */
TIDEGATE_API int tidegate_maintain(struct tidegate_gate *gate,
                                   const struct tidegate_maintainer *host,
                                   const struct tidegate_submission *submission,
                                   const struct tidegate_run **run, struct tidegate_error *error);

#endif
