/* One instance as one generation defines it. */
#ifndef LIB_CORE_BINDING_H
#define LIB_CORE_BINDING_H

#include "core/kind.h"
#include "core/policy.h"

#include <stdalign.h>

/* Mutable memory that successive bindings share, so that a swap copies nothing. */
struct shared_block {
    atomic_size_t references;
    alignas(max_align_t) char bytes[];
};

struct binding {
    struct instance *instance;
    const struct kind *kind;
    const struct policy *policy;
    const struct tidegate_hook *hook;

    const struct tidegate_value *plugin_keys;
    const struct tidegate_value *library_keys;
    const struct tidegate_value *policy_keys;
    const void *rules;  /* what the kind made of its keys */
    const void *config; /* what the policy made of its keys */

    /* The instance's lock guards what these point to. */
    struct shared_block *state;
    struct shared_block *scratch; /* NULL when the hook declares none */
    double *metrics;

    /* A second policy for the same instance, or NULL. It has no state or rules of its own. */
    struct binding *shadow;
};

/* Shares with `running`, which may be NULL, whatever still fits, and allocates the rest. */
bool binding_acquire_memory(struct binding *, const struct binding *running);
void binding_release_memory(struct binding *);

/* Takes over from `running`, which may be NULL. Under the instance's lock. */
void binding_adopt(struct binding *, const struct binding *running);

static inline void *binding_state(const struct binding *binding)
{
    return binding->state->bytes;
}

static inline void *binding_scratch(const struct binding *binding)
{
    return binding->scratch ? binding->scratch->bytes : NULL;
}

#endif
