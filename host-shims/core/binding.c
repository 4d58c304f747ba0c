#include "binding.h"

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

bool binding_acquire_memory(struct binding *binding, const struct binding *running)
{
    const struct tidegate_hook *hook = binding->hook;
    bool same_kind = running && running->kind == binding->kind;

    binding->state =
        share_or_allocate(same_kind ? running->state : NULL, binding->kind->state_size);
    if (binding->state && !same_kind && binding->kind->start)
        binding->kind->start(binding_state(binding));
    if (!binding->state || !hook->scratch_size)
        return binding->state != NULL;

    bool same_layout = continues(binding, running) &&
                       running->hook->scratch_size == hook->scratch_size &&
                       !strcmp(running->hook->scratch_layout, hook->scratch_layout);
    binding->scratch = share_or_allocate(same_layout ? running->scratch : NULL, hook->scratch_size);
    return binding->scratch != NULL;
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
