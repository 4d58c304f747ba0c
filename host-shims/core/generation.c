#include "generation.h"

#include "instance.h"

#include <stdlib.h>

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
    for (size_t index = 0; index < generation->binding_count; index++) {
        binding_release_memory(&generation->bindings[index]);
        instance_close(generation->bindings[index].instance);
    }
    policy_set_free(&generation->policies);
    arena_free(&generation->arena);
    free(generation->state_dir);
    free(generation);
}
