#include "reload/snapshot.h"

#include "router/backend_table.h"
#include "util/error.h"

#include <sys/param.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The sizes tell apart most builds that lie between two releases. */
uint64_t tidegate_sharing_layout(void)
{
    static const size_t sizes[] = {
        sizeof(struct shared_state),  sizeof(struct snapshot), sizeof(struct commit_flag),
        sizeof(struct backend_table), sizeof(struct backend),  sizeof(struct counter_shard),
        sizeof(struct pin),           sizeof(UT_hash_table),
    };

    return XXH64(sizes, sizeof sizes, XXH64(TIDEGATE_VERSION, strlen(TIDEGATE_VERSION), 0));
}

/* A policy's bytes are read in place as ELF structs. */
static size_t padded(size_t length)
{
    return roundup(length, _Alignof(max_align_t));
}

static size_t heading_size(const char *name)
{
    return padded(strlen(name) + 1 + sizeof(size_t));
}

static size_t entry_size(const char *name, size_t length)
{
    return heading_size(name) + padded(length);
}

/* Gives where the bytes go. */
static char *begin_entry(char *out, const char *name, size_t length)
{
    stpcpy(out, name);
    return mempcpy(out + heading_size(name) - sizeof length, &length, sizeof length);
}

static bool fill(struct snapshot *snapshot, const struct file_bytes *file,
                 const struct policy_set *policies)
{
    char *out = snapshot->files + entry_size("", file->length);

    memcpy(begin_entry(snapshot->files, "", file->length), file->bytes, file->length);
    for (size_t index = 0; index < policies->count; index++) {
        const struct policy *policy = policies->members[index].policy;

        out = begin_entry(out, policies->members[index].plugin, policy->length);
        if (pread(policy->memory_file, out, policy->length, 0) != (ssize_t)policy->length)
            return false;
        out += padded(policy->length);
    }
    return true;
}

int snapshot_publish(struct tidegate *library, uint64_t before, const struct file_bytes *file,
                     const struct generation *generation, struct tidegate_error *error)
{
    const struct tidegate_shared_memory *heap = library->options.shared_memory;
    const struct policy_set *policies = &generation->policies;
    size_t size = sizeof(struct snapshot) + entry_size("", file->length);

    if (!heap)
        return TIDEGATE_OK;
    for (size_t index = 0; index < policies->count; index++)
        size +=
            entry_size(policies->members[index].plugin, policies->members[index].policy->length);

    struct shared_state *shared = shared_state_lock(library);
    if (atomic_load(&shared->publications) != before) {
        shared_state_unlock(library);
        return OVERTAKEN;
    }
    struct snapshot *snapshot = heap_allocate(heap, size);
    bool is_whole = snapshot && fill(snapshot, file, policies);
    if (is_whole) {
        struct snapshot *replaced = shared->snapshot;

        *snapshot = (struct snapshot){size, generation->number};
        shared->snapshot = snapshot;
        snapshot = replaced;
        atomic_store(&library->publication, atomic_fetch_add(&shared->publications, 1) + 1);
    }
    heap_release(heap, snapshot);
    shared_state_unlock(library);
    if (is_whole)
        return TIDEGATE_OK;
    return error_set(error, TIDEGATE_NO_MEMORY,
                     "%s: the shared memory has no room for it and its policies, %zu KiB",
                     library->options.config_path, size >> 10);
}

struct snapshot *snapshot_fetch(struct tidegate *library, uint64_t *publication)
{
    const struct shared_state *shared = shared_state_lock(library);
    struct snapshot *copy = malloc(shared->snapshot->size);

    if (copy)
        memcpy(copy, shared->snapshot, shared->snapshot->size);
    *publication = atomic_load(&shared->publications);
    shared_state_unlock(library);
    return copy;
}

struct file_bytes snapshot_file(const struct snapshot *snapshot, const char *plugin)
{
    for (const char *name = snapshot->files; name < (const char *)snapshot + snapshot->size;) {
        struct file_bytes file = {.bytes = (char *)name + heading_size(name)};

        memcpy(&file.length, file.bytes - sizeof file.length, sizeof file.length);
        if (!strcmp(name, plugin))
            return file;
        name = file.bytes + padded(file.length);
    }
    return (struct file_bytes){0};
}
