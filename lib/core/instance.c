#include "core/instance.h"

#include "util/error.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *left, const void *right)
{
    const struct instance *first = left;
    const struct instance *second = right;

    if (first->section != second->section)
        return first->section < second->section ? -1 : 1;
    return strcmp(first->name, second->name);
}

static void destroy(void *node)
{
    struct instance *instance = node;
    const struct section_state_type *type = &instance->library->section_states[instance->section];

    if (type->end)
        type->end(instance);
    pthread_mutex_destroy(&instance->lock);
    free(instance);
}

static struct instance *add(const struct instance *wanted)
{
    size_t name_size = strlen(wanted->name) + 1;
    const struct section_state_type *type = &wanted->library->section_states[wanted->section];
    struct instance *instance = calloc(1, sizeof *instance + type->size + name_size);

    if (!instance)
        return NULL;
    *instance = *wanted;
    instance->section_state = instance + 1;
    instance->name = memcpy((char *)instance->section_state + type->size, wanted->name, name_size);
    pthread_mutex_init(&instance->lock, NULL);
    if ((!type->start || type->start(instance)) &&
        tsearch(instance, &wanted->library->instances, compare))
        return instance;
    destroy(instance);
    return NULL;
}

struct instance *instance_open(struct tidegate *library, enum section section, const char *name)
{
    struct instance wanted = {.library = library, .section = section, .name = name};

    pthread_mutex_lock(&library->lock);
    struct instance **found = tfind(&wanted, &library->instances, compare);
    struct instance *instance = found ? *found : add(&wanted);
    if (instance)
        instance->references++;
    pthread_mutex_unlock(&library->lock);
    return instance;
}

void instance_retain(struct instance *instance)
{
    pthread_mutex_lock(&instance->library->lock);
    instance->references++;
    pthread_mutex_unlock(&instance->library->lock);
}

void instance_close(struct instance *instance)
{
    if (!instance)
        return;
    struct tidegate *library = instance->library;
    pthread_mutex_lock(&library->lock);
    if (--instance->references == 0) {
        tdelete(instance, &library->instances, compare);
        destroy(instance);
    }
    pthread_mutex_unlock(&library->lock);
}

void instances_free(struct tidegate *library)
{
    tdestroy(library->instances, destroy);
}

void instance_stage(struct instance *instance, struct binding *binding, uint64_t generation)
{
    assert_locked(&instance->library->reload_lock);
    pthread_mutex_lock(&instance->lock);
    instance->staged = binding;
    instance->staged_for = generation;
    pthread_mutex_unlock(&instance->lock);
}

void instance_adopt_staged(struct instance *instance)
{
    assert_locked(&instance->lock);
    debug_assert(!instance->staged || instance->staged->kind->section == instance->section);
    if (instance->staged)
        binding_adopt(instance->staged, instance->binding);
    else if (instance->binding && instance->binding->kind->drop)
        instance->binding->kind->drop(instance->binding);
    instance->binding = instance->staged;
    instance->staged = NULL;
    instance->staged_for = 0;
}

int instance_not_found(const struct instance *instance, struct tidegate_error *error)
{
    bool loaded = atomic_load(&instance->library->in_force) > 0;

    return error_set(error, TIDEGATE_NOT_FOUND, "there is no %s named \"%.200s\"%s",
                     sections[instance->section].noun, instance->name,
                     loaded ? "" : ": no configuration has been accepted yet");
}
