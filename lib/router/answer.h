/* From a policy's choice to a host's answer, for routes with and without the lock. */
#ifndef LIB_ROUTER_ANSWER_H
#define LIB_ROUTER_ANSWER_H

#include "router/router.h"
#include "util/arena.h"

struct route_call {
    struct tidegate_route_call call;
    const struct router_rules *rules;
    bool lacks_news; /* the policy asked about a cut-over that another host may have committed */
};

enum {
    /* In place of a policy's result. */
    LACKS_NEWS = INT32_MIN
};

/* A policy never sees an empty value: it is an absent one. */
static inline struct tidegate_text attribute_value(struct tidegate_text given)
{
    return (struct tidegate_text){given.length ? given.bytes : NULL, given.length};
}

struct route_call route_call_of(const struct router_rules *, const struct tidegate_text *values);

static inline int ask_policy(struct route_call *call, struct tidegate_choice *choice)
{
    *choice = (struct tidegate_choice){TIDEGATE_NONE, TIDEGATE_NONE};
    int result = call->rules->route(&call->call, choice);

    if (!call->lacks_news)
        return result;
    call->lacks_news = false;
    *choice = (struct tidegate_choice){TIDEGATE_NONE, TIDEGATE_NONE};
    return LACKS_NEWS;
}

void answer_begin(struct tidegate_route *, uint64_t generation);
void answer_accept(struct tidegate_route *, enum tidegate_routing);
void answer_reject(struct tidegate_route *, enum tidegate_rejection);
void answer_unavailable(struct tidegate_route *);

/* `result` is the policy's. Gives a destination's index, or TIDEGATE_NONE having rejected. */
int32_t answer_choice(const struct router_rules *, int result, const struct tidegate_choice *,
                      struct tidegate_route *);
void answer_by_state(const struct destination *, struct tidegate_route *);

void count_unsent(struct backend *, const struct tidegate_route *);

/* False means no memory. */
bool answers_precompute(struct arena *, struct router_rules *);

#endif
