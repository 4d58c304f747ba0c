/* What is in force, for a host to show. */
#include "core/instance.h"
#include "core/retirement.h"
#include "core/shared_state.h"

#include <stdio.h>
#include <string.h>

int tidegate_status(struct tidegate *library, struct tidegate_status *status)
{
    if (!sized_is_whole(status))
        return TIDEGATE_BAD_REQUEST;
    sized_give(status, &(struct tidegate_status){0});
    retired_collect(library);

    const struct shared_state *shared = shared_state_lock(library);
    status->failed_reloads = shared->failed_reloads;
    status->last_reload = shared->last_reload;
    if (SIZED_HAS(status, last_peek))
        status->last_peek = shared->peeks.fault;
    if (library->current) {
        const struct tidegate_policy *policy = library->current->policy->descriptor;
        status->generation = library->current->number;
        snprintf(status->plugin, sizeof status->plugin, "%s", policy->name);
        snprintf(status->version, sizeof status->version, "%s", policy->version);
    }
    shared_state_unlock(library);
    return TIDEGATE_OK;
}

void tidegate_each_instance(struct tidegate *library, const char *section,
                            void (*visit)(void *context, const char *name), void *context)
{
    struct generation *generation = generation_acquire(library);

    for (size_t index = 0; generation && index < generation->binding_count; index++) {
        const struct instance *instance = generation->bindings[index].instance;
        if (!strcmp(sections[instance->section].key, section))
            visit(context, instance->name);
    }
    generation_release(generation);
}
