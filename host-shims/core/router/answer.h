/* From a request's values to its answer, for routes with and without the lock. Inline, because a
 * call would be a tenth of a route. */
#ifndef CORE_ROUTER_ANSWER_H
#define CORE_ROUTER_ANSWER_H

#include "router/router.h"

struct route_call {
    struct tidegate_route_call call;
    const struct router_rules *rules;
};

extern const char rejection_names[REJECTION_COUNT][LABEL_BLOCK];

struct route_call route_call_of(const struct router_rules *, const struct tidegate_text *values);

static inline void copy_label(char *to, struct label label)
{
    memcpy(to, label.text, LABEL_BLOCK);
    if (label.length >= LABEL_BLOCK)
        memcpy(to, label.text, label.length + 1);
}

static inline void answer_reject(struct tidegate_route *route, enum tidegate_rejection rejection)
{
    route->routing = TIDEGATE_REJECT;
    route->rejection = rejection;
    memcpy(route->reason, rejection_names[rejection], LABEL_BLOCK);
}

static inline void answer_begin(struct tidegate_route *route, uint64_t generation)
{
    route->backend_index = TIDEGATE_NONE;
    route->rule = route->line = 0;
    route->generation = generation;
    *route->backend = '\0';
}

static inline void answer_unavailable(struct tidegate_route *route)
{
    answer_begin(route, 0);
    answer_reject(route, TIDEGATE_REJECTED_UNAVAILABLE);
}

/* Gives a destination's index, or TIDEGATE_NONE with the rejection in `route`. */
static inline int32_t answer_by_policy(const struct route_call *call, struct tidegate_route *route)
{
    const struct router_rules *rules = call->rules;
    struct tidegate_choice choice = {TIDEGATE_NONE, TIDEGATE_NONE};
    bool worked = rules->route(&call->call, &choice) == TIDEGATE_OK;

    answer_begin(route, rules->generation);
    route->rule = choice.rule;
    route->line = choice.line;
    if (worked && (uint32_t)choice.backend < rules->destination_count)
        return choice.backend;
    worked = worked && choice.backend == TIDEGATE_NONE;
    if (worked && (uint32_t)choice.rejection < rules->rejection_count) {
        route->routing = TIDEGATE_REJECT;
        route->rejection = TIDEGATE_REJECTED_BY_RULE;
        copy_label(route->reason, rules->rejections[choice.rejection]);
    } else {
        answer_reject(route, worked && choice.rejection == TIDEGATE_NONE
                                 ? TIDEGATE_REJECTED_NO_ROUTE
                                 : TIDEGATE_REJECTED_POLICY_FAILED);
    }
    return TIDEGATE_NONE;
}

static inline void answer_accept(struct tidegate_route *route, enum tidegate_routing routing)
{
    route->routing = routing;
    route->rejection = TIDEGATE_NOT_REJECTED;
    *route->reason = '\0';
}

static inline void answer_by_state(const struct destination *destination,
                                   struct tidegate_route *route)
{
    uint32_t state = atomic_load_explicit(&destination->backend->state, memory_order_acquire);

    copy_label(route->backend, destination->name);
    if (!destination->enabled)
        answer_reject(route, TIDEGATE_REJECTED_DISABLED);
    else if (state == TIDEGATE_BACKEND_READY)
        answer_accept(route, TIDEGATE_SEND);
    else if (state < TIDEGATE_BACKEND_FAILED)
        answer_accept(route, TIDEGATE_QUEUE);
    else
        answer_reject(route, TIDEGATE_REJECTED_FAILED + state - TIDEGATE_BACKEND_FAILED);
}

static inline void count_unsent(struct backend *backend, const struct tidegate_route *route)
{
    count_together(route->routing == TIDEGATE_QUEUE ? &backend->queued
                                                    : &backend->rejected[route->rejection]);
}

#endif
