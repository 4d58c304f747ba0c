#include "core/retirement.h"

void reader_join(struct tidegate *library, struct reader *reader)
{
    pthread_mutex_lock(&library->lock);
    LIST_INSERT_HEAD(&library->readers, reader, listed);
    pthread_mutex_unlock(&library->lock);
}

void reader_leave(struct tidegate *library, struct reader *reader)
{
    pthread_mutex_lock(&library->lock);
    LIST_REMOVE(reader, listed);
    pthread_mutex_unlock(&library->lock);
    retired_collect(library);
}

void retire(struct tidegate *library, struct generation *generation)
{
    if (!generation)
        return;
    pthread_mutex_lock(&library->lock);
    generation->retired_before = library->retired;
    library->retired = generation;
    pthread_mutex_unlock(&library->lock);
    retired_collect_now(library);
}

static uint64_t oldest_claimed(struct tidegate *library)
{
    assert_locked(&library->lock);
    const struct reader *reader = NULL;
    uint64_t oldest = UINT64_MAX;

    LIST_FOREACH (reader, &library->readers, listed) {
        uint64_t claim = atomic_load(&reader->claim);
        if (claim && claim - 1 < oldest)
            oldest = claim - 1;
    }
    return oldest;
}

void retired_collect_now(struct tidegate *library)
{
    pthread_mutex_lock(&library->lock);
    uint64_t oldest = oldest_claimed(library);
    struct generation **kept_end = &library->retired;
    while (*kept_end && (*kept_end)->number >= oldest)
        kept_end = &(*kept_end)->retired_before;
    struct generation *unused = *kept_end;
    *kept_end = NULL;
    atomic_store(&library->has_retired, library->retired != NULL);
    pthread_mutex_unlock(&library->lock);

    while (unused) {
        struct generation *before = unused->retired_before;
        generation_release(unused);
        unused = before;
    }
}
