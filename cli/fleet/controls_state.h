/* What a member knows of the fleet's controls. controls.c has the overview. */
#ifndef CLI_FLEET_CONTROLS_STATE_H
#define CLI_FLEET_CONTROLS_STATE_H

#include "fleet/control.h"
#include "fleet/fleet_state.h"
#include "fleet/keys.h"
#include "util/id_table.h"

#include <sys/queue.h>

/* Every write of a control compares this key and puts it again. */
#define KEY_SEQUENCE KEY_CONTROLS "sequence"
/* MONITOR, or ROUTER/BACKEND: its latest control. */
#define KEY_LATEST KEY_CONTROLS "latest/"
/* MONITOR: its control has a duration, which lasts as long as this key's lease. */
#define KEY_TIMERS KEY_CONTROLS "timers/"

enum {
    SUBJECT_KEY_SIZE = sizeof KEY_LATEST + TIDEGATE_NAME_MAX + 1 + TIDEGATE_NAME_MAX
};

/* A monitor or a backend, under its key in etcd. Only the rounds' thread frees one. */
struct subject {
    struct id_link link;
    char name[TIDEGATE_NAME_MAX + 1];
    char backend[TIDEGATE_NAME_MAX + 1]; /* empty for a monitor */

    /* What etcd holds. Only the rounds' thread changes these. */
    struct control latest;
    int64_t revision; /* 0 if it holds nothing */
    int64_t timer;    /* a lease, or 0 */

    /* In force here, and yet to be passed on. It counts for more than `latest`. */
    struct control own;
    uint64_t own_count;      /* how many there have been */
    uint64_t passed_count;   /* and how many of those etcd has, */
    int64_t passed_revision; /* since this revision */

    uint64_t halt_count; /* of pauses and closes, from anywhere */
    size_t waiter_count;
    bool needs_check; /* the library may differ from what it should have */
    bool is_news;     /* `latest` belongs in the history even if it changes nothing */
    bool has_checked_store;
    bool is_defined; /* by the file, at the last check */
    bool has_logged_fault;
};

/* A request that may let more work run. It lives as long as its sender waits. */
struct proposal {
    TAILQ_ENTRY(proposal) link;
    uint64_t id;
    struct subject *subject;
    struct control control;
    uint64_t halt_count; /* the subject's, when it came */
    bool is_in_flight;
    bool is_done;
    int64_t revision; /* of its write, or 0 */
    struct tidegate_error fault;
};

/* A monitor that has taken over another's work, whose latest control may not have arrived yet. */
struct heir {
    SLIST_ENTRY(heir) link;
    char name[TIDEGATE_NAME_MAX + 1];
    char origin[TIDEGATE_NAME_MAX + 1];
    int64_t revision; /* of the origin's control that it has taken */
    bool has_had_round;
};

struct controls {
    /* Guards the rest, and each change to a control in the library. It comes after the reload lock
     * and before the scheduler's, and is never held while etcd is asked. */
    pthread_mutex_t lock;
    pthread_cond_t written;
    struct id_table subjects;
    TAILQ_HEAD(, proposal) proposals;
    uint64_t proposal_count;
    SLIST_HEAD(, heir) heirs;
    struct tidegate_error write_fault; /* has a code if the last write failed */

    /* Only the rounds' thread changes these. */
    uint64_t generation; /* of the file whose subjects have been found */
    int64_t followed_at; /* 0 before the first round */
    _Atomic int64_t applied;
};

static inline const char *subject_backend(const struct subject *subject)
{
    return *subject->backend ? subject->backend : NULL;
}

#endif
