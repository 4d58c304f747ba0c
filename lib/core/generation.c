#include "core/generation.h"

#include "core/instance.h"

#include <stdlib.h>

const struct binding *generation_find(const struct generation *generation, enum section section,
                                      const char *name)
{
    assert_locked(&generation->library->reload_lock);
    struct instance *instance = instance_open(generation->library, section, name);
    bool is_bound = instance && instance->position < generation->binding_count &&
                    generation->bindings[instance->position].instance == instance;
    const struct binding *binding = is_bound ? &generation->bindings[instance->position] : NULL;

    instance_close(instance);
    return binding;
}

struct generation *generation_acquire(struct tidegate *library)
{
    pthread_mutex_lock(&library->lock);
    struct generation *generation = library->current;
    if (generation)
        atomic_fetch_add(&generation->references, 1);
    pthread_mutex_unlock(&library->lock);
    return generation;
}

void generation_release(struct generation *generation)
{
    if (!generation || atomic_fetch_sub(&generation->references, 1) > 1)
        return;
    /* Backwards, because a router holds on to parts of gates. */
    for (size_t index = generation->binding_count; index-- > 0;) {
        binding_release_memory(&generation->bindings[index]);
        instance_close(generation->bindings[index].instance);
    }
    policy_set_free(&generation->policies);
    arena_free(&generation->arena);
    free(generation->state_dir);
    free(generation);
}
