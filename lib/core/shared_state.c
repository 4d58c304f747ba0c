#include "core/shared_state.h"

#include <stdio.h>

bool shared_state_join(struct tidegate *library)
{
    const struct tidegate_shared_memory *heap = library->options.shared_memory;

    heap_lock(heap);
    library->shared =
        heap && *heap->root ? *heap->root : heap_allocate(heap, sizeof(struct shared_state));
    if (heap)
        *heap->root = library->shared;
    heap_unlock(heap);
    return library->shared != NULL;
}

void shared_state_leave(struct tidegate *library)
{
    if (!library->options.shared_memory)
        free(library->shared);
}

struct shared_state *shared_state_lock(struct tidegate *library)
{
    pthread_mutex_lock(&library->lock);
    heap_lock(library->options.shared_memory);
    return library->shared;
}

void shared_state_unlock(struct tidegate *library)
{
    assert_locked(&library->lock);
    heap_unlock(library->options.shared_memory);
    pthread_mutex_unlock(&library->lock);
}

atomic_bool *shared_state_commit_flag(struct tidegate *library, const char *gate, const char *id)
{
    char key[TIDEGATE_NAME_MAX + sizeof " " + TIDEGATE_ID_MAX];

    /* A gate's name has no space. */
    snprintf(key, sizeof key, "%s %s", gate, id);
    struct id_table *flags = &shared_state_lock(library)->commit_flags;
    struct commit_flag *flag = id_find(flags, key);
    if (!flag)
        flag = id_create_in(library->options.shared_memory, flags, sizeof *flag, key);
    shared_state_unlock(library);
    return flag ? &flag->is_set : NULL;
}

bool shared_state_is_current(const struct tidegate *library)
{
    return atomic_load(&library->shared->publications) == atomic_load(&library->publication);
}
