/* Opening a library, which is its first reload, and closing it. */
#include "config/declarations.h"
#include "core/clock.h"
#include "core/instance.h"
#include "core/retirement.h"
#include "core/shared_state.h"
#include "reload/kinds.h"
#include "reload/reload.h"
#include "router/router.h"
#include "store/store.h"
#include "util/error.h"
#include "util/path.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int check_options(const struct tidegate_options *options, struct tidegate_error *error)
{
    if (!options || !sized_is_understood(options))
        return library_refuse_size("tidegate_options", error);
    if (!options->config_path || !*options->config_path)
        return error_set(error, TIDEGATE_BAD_REQUEST, "the path of the configuration is empty");
    if (options->default_limit < 0)
        return error_set(error, TIDEGATE_BAD_REQUEST, "default_limit is negative");
    if (options->ignore_state_dir && options->peek_state_dir)
        return error_set(error, TIDEGATE_BAD_REQUEST,
                         "set ignore_state_dir or peek_state_dir, not both");
    if (SIZED_GET(options, routes_only) && !(options->peek_state_dir && options->shared_memory))
        return error_set(error, TIDEGATE_BAD_REQUEST,
                         "routes_only needs peek_state_dir and shared_memory");

    if (options->shared_memory && !sized_is_understood(options->shared_memory))
        return library_refuse_size("tidegate_shared_memory", error);

    const struct tidegate_host_group *group = options->host_group;
    if (!group)
        return TIDEGATE_OK;
    if (!sized_is_understood(group))
        return library_refuse_size("tidegate_host_group", error);
    if (!is_identifier(group->name))
        return error_set(error, TIDEGATE_BAD_REQUEST, "the host group needs a lower-case name");
    return settings_check(group->settings, error);
}

struct tidegate *tidegate_open(const struct tidegate_options *options, struct tidegate_error *error)
{
    if (check_options(options, error))
        return NULL;

    struct tidegate *library = calloc(1, sizeof *library);
    if (!library) {
        (void)error_no_memory(error);
        return NULL;
    }
    pthread_mutex_init(&library->reload_lock, NULL);
    pthread_mutex_init(&library->control_lock, NULL);
    pthread_mutex_init(&library->lock, NULL);
    library->section_states = section_states;
    clock_start(library);
    library->options = *sized_widen(options, &library->options);
    library->options.config_path = strdup(options->config_path);
    library->options.policy_dir =
        options->policy_dir ? path_absolute(options->policy_dir) : library_default_policy_dir();
    library->absolute_config_path = path_absolute(options->config_path);
    if (!library->options.config_path || !library->options.policy_dir ||
        !library->absolute_config_path) {
        error_format(error, TIDEGATE_NO_MEMORY, "cannot resolve paths: %m");
        tidegate_close(library);
        return NULL;
    }
    if (!shared_state_join(library)) {
        (void)error_no_memory(error);
        tidegate_close(library);
        return NULL;
    }
    if (reload_at_open(library, error) == TIDEGATE_OK && error)
        *error = (struct tidegate_error){0};
    return library;
}

void tidegate_close(struct tidegate *library)
{
    if (!library)
        return;
    callers_free(library);
    retired_collect(library);
    generation_release(library->current);
    instances_free(library);
    store_close(library->store);
    shared_state_leave(library);
    pthread_mutex_destroy(&library->lock);
    pthread_mutex_destroy(&library->control_lock);
    pthread_mutex_destroy(&library->reload_lock);
    free(library->absolute_config_path);
    free((char *)library->options.config_path);
    free((char *)library->options.policy_dir);
    free(library);
}

void tidegate_leave_to_parent(struct tidegate *library)
{
    if (library && library->store)
        close(library->store->folder);
}
