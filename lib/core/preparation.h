/* The library's side of a `prepare` call, for kinds, policies and hosts alike. */
#ifndef LIB_CORE_PREPARATION_H
#define LIB_CORE_PREPARATION_H

#include "config/binder.h"
#include "core/generation.h"

struct preparation {
    struct tidegate_prepare calls;
    struct binder *binder;
    const struct tidegate *library;
    const struct generation *generation;
    const struct node *root;
    bool refused;
    bool is_arbitrated; /* the host's group, which comes first, has said so */
};

static inline struct preparation *preparation_of(struct tidegate_prepare *calls)
{
    return (struct preparation *)calls;
}

/* Readies `calls` for one callee. */
struct tidegate_prepare *preparation_begin(struct preparation *, const char *name,
                                           const struct tidegate_value *settings);

/* Turns what the callee returned into a result that has a message. */
int preparation_end(struct preparation *, int returned);

/* The same pair around a policy's `prepare`, which leaves its `config` in the binding. */
struct tidegate_prepare *preparation_begin_policy(struct preparation *, const struct binding *);
int preparation_end_policy(struct preparation *, struct binding *, int returned);

#endif
