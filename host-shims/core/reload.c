/* A reload: read, build, then commit. Committing cannot fail. */
#include "caps.h"
#include "error.h"
#include "generation.h"
#include "instance.h"

#include <stdlib.h>
#include <string.h>

static int parse(struct tidegate *library, struct arena *arena, const struct file_bytes *file,
                 struct node *root, struct tidegate_error *error)
{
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

static void commit(struct tidegate *library, struct generation *next)
{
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
    library->last_reload = (struct tidegate_error){0};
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

static int load(struct tidegate *library, const struct file_bytes *file,
                struct tidegate_error *error)
{
    struct generation *next = NULL;
    struct arena document = {0};
    struct node root;

    if (file->length > CONFIG_BYTES_MAX)
        return error_set(error, TIDEGATE_BAD_CONFIG, "%s: it is larger than %d MiB",
                         library->options.config_path, CONFIG_BYTES_MAX >> 20);
    int result = parse(library, &document, file, &root, error);
    if (!result)
        result = generation_build(library, &root, &next, error);
    arena_free(&document);
    if (result)
        return result;
    commit(library, next);
    log_accepted(library, next);
    return TIDEGATE_OK;
}

static int load_file(struct tidegate *library, struct tidegate_error *error)
{
    struct file_bytes file;

    int result = trusted_file_read(library->absolute_config_path, CONFIG_BYTES_MAX, &file, error);
    if (result) {
        error_prefix(error, "%s: ", library->options.config_path);
        return result;
    }
    result = load(library, &file, error);
    free(file.bytes);
    return result;
}

/* Reads the file itself when `given` is NULL. */
static int reload(struct tidegate *library, const struct file_bytes *given,
                  struct tidegate_error *error)
{
    struct tidegate_error refusal = {0};

    pthread_mutex_lock(&library->reload_lock);
    retired_collect(library);
    int result = given ? load(library, given, &refusal) : load_file(library, &refusal);
    if (result) {
        pthread_mutex_lock(&library->lock);
        library->failed_reloads++;
        library->last_reload = refusal;
        pthread_mutex_unlock(&library->lock);
        library_log(library, TIDEGATE_LOG_ERROR, "%s", refusal.message);
        if (error)
            *error = refusal;
    }
    pthread_mutex_unlock(&library->reload_lock);
    return result;
}

int tidegate_reload(struct tidegate *library, struct tidegate_error *error)
{
    return reload(library, NULL, error);
}

int tidegate_reload_bytes(struct tidegate *library, const void *bytes, size_t length,
                          struct tidegate_error *error)
{
    struct file_bytes given = {.bytes = length ? (char *)bytes : "", .length = length};

    return reload(library, &given, error);
}
