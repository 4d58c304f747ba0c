#include "core/binding.h"

#include "config/declarations.h"

#include <stdlib.h>
#include <string.h>

static struct shared_block *share_or_allocate(struct shared_block *shared, size_t bytes)
{
    struct shared_block *block = shared ? shared : calloc(1, sizeof *block + bytes);

    if (block)
        atomic_fetch_add(&block->references, 1);
    return block;
}

static bool was_last_reference(struct shared_block *block)
{
    return block && atomic_fetch_sub(&block->references, 1) == 1;
}

/* Tags and metric names mean something only among versions of one policy. */
static bool continues(const struct binding *binding, const struct binding *running)
{
    return running && running->kind == binding->kind &&
           !strcmp(running->policy->descriptor->name, binding->policy->descriptor->name);
}

static struct shared_block *fitting_scratch(const struct binding *binding,
                                            const struct binding *previous,
                                            const struct shared_block *taken)
{
    const struct tidegate_hook *hook = binding->hook;

    if (!continues(binding, previous) || previous->scratch == taken ||
        previous->hook->scratch_size != hook->scratch_size)
        return NULL;
    return strcmp(previous->hook->scratch_layout, hook->scratch_layout) != 0 ? NULL
                                                                             : previous->scratch;
}

/* A policy that moves between shadowing and deciding takes what it has learned along. */
static bool acquire_scratch(struct binding *binding, const struct binding *previous,
                            const struct binding *other_previous, const struct shared_block *taken)
{
    if (!binding->hook->scratch_size)
        return true;
    struct shared_block *shared = fitting_scratch(binding, previous, taken);
    binding->scratch =
        share_or_allocate(shared ? shared : fitting_scratch(binding, other_previous, taken),
                          binding->hook->scratch_size);
    return binding->scratch != NULL;
}

bool binding_acquire_memory(struct binding *binding, const struct binding *running)
{
    const struct binding *running_shadow = running ? running->shadow : NULL;
    bool same_kind = running && running->kind == binding->kind;

    binding->state =
        share_or_allocate(same_kind ? running->state : NULL, binding->kind->state_size);
    if (binding->state && !same_kind && binding->kind->start)
        binding->kind->start(binding_state(binding));
    return binding->state && acquire_scratch(binding, running, running_shadow, NULL) &&
           (!binding->shadow ||
            acquire_scratch(binding->shadow, running_shadow, running, binding->scratch));
}

void binding_release_memory(struct binding *binding)
{
    if (binding->state && binding->kind->release)
        binding->kind->release(binding);
    if (was_last_reference(binding->state)) {
        if (binding->kind->discard)
            binding->kind->discard(binding->state->bytes);
        free(binding->state);
    }
    if (was_last_reference(binding->scratch))
        free(binding->scratch);
    if (binding->shadow && was_last_reference(binding->shadow->scratch))
        free(binding->shadow->scratch);
}

static double metric_value(const struct binding *binding, const char *name)
{
    const double *value = binding->metrics;

    EACH_ROW (struct tidegate_metric, row, binding->hook->metrics) {
        if (!strcmp(row->name, name))
            return *value;
        value++;
    }
    return 0;
}

void binding_adopt(struct binding *binding, const struct binding *running)
{
    double *value = binding->metrics;

    if (continues(binding, running))
        EACH_ROW (struct tidegate_metric, row, binding->hook->metrics)
            *value++ = metric_value(running, row->name);
    if (binding->kind->adopt)
        binding->kind->adopt(binding, running && running->state == binding->state ? running : NULL);
}
