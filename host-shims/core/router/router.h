/* The library's half of a router: what holds whichever policy is loaded. */
#ifndef CORE_ROUTER_ROUTER_H
#define CORE_ROUTER_ROUTER_H

#include "clock.h"
#include "cutover/milestone.h"
#include "instance.h"
#include "router/board.h"

enum {
    /* A label has at least this many bytes, so that a short one is copied in one step. */
    LABEL_BLOCK = 32
};

struct label {
    const char *text;
    size_t length;
};

/* A backend as one file defines it. */
struct destination {
    struct label name;
    struct backend *backend;
    uint32_t slot;
    bool enabled;
};

/* Constant once prepared. */
struct router_rules {
    uint64_t generation;
    int (*route)(const struct tidegate_route_call *, struct tidegate_choice *);
    const void *config;
    uint32_t attribute_count;
    uint32_t destination_count;
    uint32_t rejection_count;
    uint32_t milestone_count;
    struct destination *destinations; /* by name */
    struct label *rejections;
    const char **attributes;
    struct milestone **milestones;
    int64_t queue_limit;
    int64_t queue_timeout;
    int64_t pin_limit;
};

struct waiter {
    struct id_link link;
    struct waiter *next_out;
    struct backend *backend; /* NULL once a reload has removed or disabled it */
    int64_t since;
    enum tidegate_release release;
    char backend_name[TIDEGATE_NAME_MAX + 1];
};

/* It belongs to the instance, not to a binding: callers count in it while the file lacks the
 * router, and queued ids must still come back after a reload drops it. */
struct router_state {
    struct board board;
    struct instance_clock clock;
    struct id_table queue; /* in arrival order */
    bool queue_is_stale;   /* more than its oldest ids may be due */
    atomic_bool has_waiters;
    uint64_t releases[RELEASE_COUNT];
};

extern const struct kind router_kind;
extern const struct tidegate_setting router_library_settings[];

int router_prepare(struct preparation *, struct binding *);
void router_publish(const struct binding *, struct sample_writer *);
void router_end_instance(struct instance *);
void callers_free(struct tidegate *);

/* Gives TIDEGATE_NONE if the file has no such backend. */
int32_t destination_find(const struct router_rules *, const char *name);

/* False means no memory. */
bool queue_add(struct router_state *, const char *id, struct backend *);
/* Fails the ids of every backend that `rules`, which may be NULL, does not serve. */
void queue_disown(struct router_state *, const struct router_rules *rules);

/* Under the instance's lock. `values` is by the rules' attribute indexes. Gives the destination
 * in `backend_index`. */
int route_locked(const struct binding *, const struct tidegate_text *values,
                 const struct tidegate_ticket *, struct tidegate_route *, struct tidegate_error *);
int ticket_check(const struct tidegate_ticket *, struct tidegate_error *);

static inline struct router_state *router_state(const struct instance *instance)
{
    return instance->lasting;
}

#endif
