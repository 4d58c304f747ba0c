/* A reload has three steps, all under the reload lock: read the file, build a generation that
 * nobody uses yet, and commit it. Everything that can fail, allocation included, is in the first
 * two, so a refused file changes nothing and a commit needs no undoing. */
#include "reload/reload.h"

#include "core/instance.h"
#include "core/retirement.h"
#include "reload/generation_build.h"
#include "util/caps.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    RETRY_MIN_MS = 1000,
    RETRY_MAX_MS = 60000,
    /* Attempts that keep failing take at most this part of their thread's time. */
    RETRY_SHARE = 20,
};

int64_t retry_time(int64_t began)
{
    int64_t now = monotonic_ms();

    return now + MIN(MAX(RETRY_SHARE * (now - began), RETRY_MIN_MS), RETRY_MAX_MS);
}

static int parse(struct tidegate *library, struct arena *arena, const struct file_bytes *file,
                 struct node *root, struct tidegate_error *error)
{
    assert_locked(&library->reload_lock);
    char sha256[SHA256_DIGEST_STRING_LENGTH] = "";

    if (*library->unparsable_sha256) {
        SHA256Data((const uint8_t *)file->bytes, file->length, sha256);
        if (!strcmp(sha256, library->unparsable_sha256)) {
            *error = library->unparsable_error;
            return error->code;
        }
    }
    int result =
        document_parse(arena, library->options.config_path, file->bytes, file->length, root, error);
    if (result == TIDEGATE_BAD_CONFIG) {
        SHA256Data((const uint8_t *)file->bytes, file->length, library->unparsable_sha256);
        library->unparsable_error = *error;
    }
    return result;
}

static void finish_swaps(const struct generation *generation)
{
    for (size_t index = 0; generation && index < generation->binding_count; index++) {
        instance_lock(generation->bindings[index].instance);
        instance_unlock(generation->bindings[index].instance);
    }
}

/* Puts `next` in force for every instance at one instant, without holding all their locks at
 * once.
 *
 * Each instance is first handed its next binding, or NULL if the file drops it, and goes on
 * using the old one. The store to `in_force` is the commit: whoever next takes an instance's
 * lock sees it and adopts the staged binding. This function then takes each lock once, so that
 * idle instances adopt too and no locked call is still inside an old policy. Lock-free routes
 * may be, so the old generation is retired and not freed. */
static void commit(struct tidegate *library, struct generation *next)
{
    assert_locked(&library->reload_lock);
    struct generation *retired = library->current;
    const struct tidegate_host_group *group = library->options.host_group;

    for (size_t index = 0; retired && index < retired->binding_count; index++)
        instance_stage(retired->bindings[index].instance, NULL, next->number);
    for (size_t index = 0; index < next->binding_count; index++)
        instance_stage(next->bindings[index].instance, &next->bindings[index], next->number);

    pthread_mutex_lock(&library->lock);
    atomic_store(&library->serving, next);
    atomic_store(&library->in_force, next->number);
    library->current = next;
    pthread_mutex_unlock(&library->lock);

    finish_swaps(next);
    finish_swaps(retired);
    if (group && group->commit)
        group->commit(library->options.context, next->host_keys, next->host_config);
    retire(library, retired);
}

static void log_accepted(const struct tidegate *library, const struct generation *generation)
{
    const struct tidegate_policy *policy = generation->policy->descriptor;
    size_t warnings = 0;

    for (const struct remark *remark = generation->remarks; remark; remark = remark->next)
        if (remark->kind == REMARK_WARNING && ++warnings <= LOGGED_WARNINGS_MAX)
            library_log(library, TIDEGATE_LOG_WARNING, "%s", remark->text);
    if (warnings > LOGGED_WARNINGS_MAX)
        library_log(library, TIDEGATE_LOG_WARNING, "%zu more warnings; `tidegate check` lists all",
                    warnings - LOGGED_WARNINGS_MAX);
    library_log(library, TIDEGATE_LOG_INFO, "generation %llu is in force: %s, policy %s %s",
                (unsigned long long)generation->number, library->options.config_path, policy->name,
                policy->version);
}

static int build(struct tidegate *library, const struct file_bytes *file,
                 const struct snapshot *followed, struct generation **next,
                 struct tidegate_error *error)
{
    struct arena document = {0};
    struct node root;

    if (file->length > CONFIG_BYTES_MAX)
        return error_set(error, TIDEGATE_BAD_CONFIG, "%s: it is larger than %d MiB",
                         library->options.config_path, CONFIG_BYTES_MAX >> 20);
    int result = parse(library, &document, file, &root, error);
    if (!result)
        result = generation_build(library, &root, followed, next, error);
    arena_free(&document);
    return result;
}

static int load(struct tidegate *library, uint64_t before, const struct file_bytes *file,
                struct tidegate_error *error)
{
    struct generation *next = NULL;

    int result = build(library, file, NULL, &next, error);
    if (result)
        return result;
    result = snapshot_publish(library, before, file, next, error);
    if (result) {
        generation_abandon(library, next);
        return result;
    }
    shared_state_lock(library)->last_reload = (struct tidegate_error){0};
    shared_state_unlock(library);
    commit(library, next);
    log_accepted(library, next);
    return TIDEGATE_OK;
}

static int load_file(struct tidegate *library, uint64_t before, struct tidegate_error *error)
{
    struct file_stamp stamp = file_stamp_of(library->absolute_config_path);
    int64_t began = monotonic_ms();
    struct file_bytes file;

    int result = trusted_file_read(library->absolute_config_path, CONFIG_BYTES_MAX, &file, error);
    bool is_unreadable = result != TIDEGATE_OK;
    if (is_unreadable)
        error_prefix(error, "%s: ", library->options.config_path);
    else
        result = load(library, before, &file, error);
    free(file.bytes);
    if (result != OVERTAKEN) {
        struct shared_state *shared = shared_state_lock(library);

        shared->read = stamp;
        shared->retry_at = result ? retry_time(began) : 0;
        shared->was_unreadable = is_unreadable;
        shared_state_unlock(library);
    }
    return result;
}

static int load_snapshot(struct tidegate *library, struct tidegate_error *error)
{
    assert_locked(&library->reload_lock);
    struct generation *next = NULL;
    uint64_t publication = 0;

    if (shared_state_is_current(library))
        return TIDEGATE_OK;
    struct snapshot *snapshot = snapshot_fetch(library, &publication);
    atomic_store(&library->attempted, publication);
    if (!snapshot)
        return error_no_memory(error);
    struct file_bytes file = snapshot_file(snapshot, "");
    int result = build(library, &file, snapshot, &next, error);
    free(snapshot);
    if (result)
        return result;
    atomic_store(&library->publication, publication);
    commit(library, next);
    return TIDEGATE_OK;
}

static int count_refusal(struct tidegate *library, const struct tidegate_error *refusal,
                         struct tidegate_error *error)
{
    struct shared_state *shared = shared_state_lock(library);

    shared->failed_reloads++;
    shared->last_reload = *refusal;
    shared_state_unlock(library);
    library_log(library, TIDEGATE_LOG_ERROR, "%s", refusal->message);
    if (error)
        *error = *refusal;
    return refusal->code;
}

static bool is_known_refusal(struct tidegate *library, const struct tidegate_error *refusal)
{
    bool is_known = !strcmp(shared_state_lock(library)->last_reload.message, refusal->message);

    shared_state_unlock(library);
    return is_known;
}

enum reload_cause {
    AT_OPEN,
    WHEN_ASKED,
    AFTER_REFUSAL,
};

/* Loads `given`, or the file itself if that is NULL.
 *
 * With shared memory, several processes may reload at once, and no lock is held across them
 * while they build. Each first follows the newest published file, then builds its own, and
 * publishes that only if nothing else was published meanwhile. One that is overtaken may have
 * read an older file than the winner did, so it starts again. At open, a process that could
 * follow a published file does not read the disk at all. */
static int reload(struct tidegate *library, const struct file_bytes *given, enum reload_cause cause,
                  struct tidegate_error *error)
{
    struct tidegate_error refusal = {0};
    int result = OVERTAKEN;

    pthread_mutex_lock(&library->reload_lock);
    while (result == OVERTAKEN) {
        uint64_t before = atomic_load(&library->shared->publications);

        /* What a file may change depends on the one before it. */
        result = load_snapshot(library, &refusal);
        if (cause == AT_OPEN && (result || library->current))
            break;
        shared_state_lock(library)->retry_at = 0;
        shared_state_unlock(library);
        result =
            given ? load(library, before, given, &refusal) : load_file(library, before, &refusal);
    }
    if (result && !(cause == AFTER_REFUSAL && is_known_refusal(library, &refusal)))
        count_refusal(library, &refusal, error);
    pthread_mutex_unlock(&library->reload_lock);
    return result;
}

int reload_again(struct tidegate *library)
{
    return reload(library, NULL, AFTER_REFUSAL, NULL);
}

int reload_at_open(struct tidegate *library, struct tidegate_error *error)
{
    return reload(library, NULL, AT_OPEN, error);
}

/* Whether this process has tried the newest publication, and does not have it in force. */
static bool is_left_behind(const struct tidegate *library)
{
    uint64_t newest = atomic_load(&library->shared->publications);

    return atomic_load(&library->attempted) == newest &&
           atomic_load(&library->publication) != newest;
}

int tidegate_follow(struct tidegate *library, struct tidegate_error *error)
{
    if (shared_state_is_current(library) ||
        (!library->options.routes_only && is_left_behind(library)))
        return TIDEGATE_OK;

    struct tidegate_error refusal = {0};
    pthread_mutex_lock(&library->reload_lock);
    int result = is_left_behind(library)
                     ? error_set(error, TIDEGATE_BUSY, "this process lacks the newest rules")
                     : load_snapshot(library, &refusal);
    if (refusal.code && !is_known_refusal(library, &refusal))
        count_refusal(library, &refusal, error);
    else if (refusal.code && error)
        *error = refusal;
    pthread_mutex_unlock(&library->reload_lock);
    return result;
}

int tidegate_reload(struct tidegate *library, struct tidegate_error *error)
{
    return reload(library, NULL, WHEN_ASKED, error);
}

int tidegate_reload_bytes(struct tidegate *library, const void *bytes, size_t length,
                          struct tidegate_error *error)
{
    struct file_bytes given = {.bytes = length ? (char *)bytes : "", .length = length};

    return reload(library, &given, WHEN_ASKED, error);
}
