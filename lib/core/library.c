#include "core/library.h"

#include "config/declarations.h"
#include "core/clock.h"
#include "core/generation.h"
#include "core/instance.h"
#include "reload/reload.h"
#include "router/router.h"
#include "store/store.h"
#include "util/error.h"
#include "util/monotonic.h"
#include "util/path.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static const char version[] = TIDEGATE_VERSION;

static int64_t read_clock(clockid_t clock)
{
    return nanoseconds_on(clock) / 1000000;
}

/* The coarse clock is exact to a few milliseconds, and takes a third off a tick. */
int64_t tidegate_now(const struct tidegate *library)
{
    return library->wall_minus_monotonic + read_clock(CLOCK_MONOTONIC_COARSE);
}

int64_t clock_step(const struct tidegate *library, int64_t correction)
{
    enum {
        STEP_MIN_MS = 1000
    };
    /* Read on both sides, so that a thread that was descheduled sees no step. */
    int64_t earliest = tidegate_now(library) + correction;
    int64_t wall = read_clock(CLOCK_REALTIME);
    int64_t latest = tidegate_now(library) + correction;

    return wall < earliest - STEP_MIN_MS || wall > latest + STEP_MIN_MS ? wall - latest : 0;
}

/* Found from where this library was loaded, so that an installed prefix can move. */
char *library_default_policy_dir(void)
{
    struct link_map *self = NULL;
    char origin[PATH_MAX + 1];
    char *folder = NULL;
    Dl_info info;

    if (!dladdr1(version, &info, (void **)&self, RTLD_DL_LINKMAP) ||
        dlinfo(self, RTLD_DI_ORIGIN, origin))
        return NULL;
    char *real = realpath(origin, NULL);
    if (asprintf(&folder, "%s/tidegate", real ? real : origin) < 0)
        folder = NULL;
    free(real);
    return folder;
}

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
    library->wall_minus_monotonic = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC_COARSE);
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

void library_log(const struct tidegate *library, enum tidegate_log_level level, const char *format,
                 ...)
{
    struct tidegate_error line;
    va_list arguments;

    if (!library->options.log)
        return;
    va_start(arguments, format);
    error_format_list(&line, TIDEGATE_OK, format, arguments);
    va_end(arguments);
    library->options.log(library->options.context, level, line.message);
}

int library_refuse_size(const char *type, struct tidegate_error *error)
{
    return error_set(error, TIDEGATE_BAD_REQUEST,
                     "set `size` in struct %s to its sizeof, and no member newer than ABI %d.%d",
                     type, TIDEGATE_ABI_MAJOR, TIDEGATE_ABI_MINOR);
}

const char *tidegate_version(void)
{
    return version;
}

const char *tidegate_result_name(int result)
{
    static const char *const names[] = {
        [TIDEGATE_OK] = "ok",
        [TIDEGATE_BAD_REQUEST] = "bad_request",
        [TIDEGATE_NOT_FOUND] = "not_found",
        [TIDEGATE_CONFLICT] = "conflict",
        [TIDEGATE_TOO_LARGE] = "too_large",
        [TIDEGATE_BUSY] = "busy",
        [TIDEGATE_BAD_CONFIG] = "bad_config",
        [TIDEGATE_NO_MEMORY] = "no_memory",
        [TIDEGATE_POLICY_FAILED] = "policy_failed",
        [TIDEGATE_STORE_FAILED] = "store_failed",
        [TIDEGATE_HOST_FAILED] = "host_failed",
    };

    return (size_t)result < sizeof names / sizeof *names ? names[result] : "unknown";
}
