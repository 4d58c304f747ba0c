/* Loading and unloading: `loadmodule tidegate_redis.so FILE`. */
#include "commands.h"
#include "info.h"
#include "jobs/delete/interruptions.h"
#include "jobs/delete/queue.h"
#include "jobs/failover/failover.h"
#include "loop.h"
#include "redis_group.h"
#include "requests.h"
#include "shim.h"
#include "util/error.h"

#include <pthread.h>

TIDEGATE_API int RedisModule_OnLoad(struct context *, struct string **words, int count);
TIDEGATE_API int RedisModule_OnUnload(struct context *);

struct shim shim = {.interval_us = 100000};

static void take_settings(void *unused, const struct tidegate_value *group, const void *config)
{
    (void)unused, (void)config;
    shim.interval_us = group->items[REDIS_INTERVAL]->integer * 1000;
    shim.batch = group->items[REDIS_BATCH]->integer;
    shim.failover_pause_ms = group->items[REDIS_FAILOVER_PAUSE]->integer;
}

static const struct tidegate_host_group host_group = {
    .size = sizeof host_group,
    .name = REDIS_GROUP,
    .settings = redis_settings,
    .commit = take_settings,
};

static void log_line(void *unused, enum tidegate_log_level level, const char *message)
{
    (void)unused;
    redis.Log(shim.log, level == TIDEGATE_LOG_INFO ? "notice" : "warning", "%s", message);
}

int shim_refuse_undefined(const char *kind, const char *name, struct tidegate_error *error)
{
    struct tidegate_status status = {.size = sizeof status};

    (void)tidegate_status(shim.library, &status);
    if (!status.generation)
        return error_set(error, TIDEGATE_BAD_CONFIG, "no configuration is in force: %s",
                         status.last_reload.message);
    return error_set(error, TIDEGATE_NOT_FOUND, "the configuration has no %s named %s", kind, name);
}

/* A child that is saving can outlive the server, and would keep `state_dir` locked against the
 * next one. */
static void leave_library_to_parent(void)
{
    tidegate_leave_to_parent(shim.library);
    shim.library = NULL;
}

/* The server turns these features off for every module's sake unless each declares that it can
 * bear them. This one keeps nothing in the keyspace, and runs no job on a replica. */
static void declare_options(struct context *context)
{
    bool has_atomic_migration = redis.GetServerVersion() >= VERSION_9;

    redis.SetModuleOptions(context, OPTION_ASYNC_LOAD |
                                        (has_atomic_migration ? OPTION_ATOMIC_SLOT_MIGRATION : 0));
}

static bool open_library(const char *path)
{
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = path,
        .host_group = &host_group,
        .log = log_line,
        .publish = info_publish,
        .uses_library_clock = true,
        .frontier_unit = TIDEGATE_BYTES,
    };
    struct tidegate_error error;

    shim.library = tidegate_open(&options, &error);
    if (!shim.library) {
        log_line(NULL, TIDEGATE_LOG_ERROR, error.message);
        return false;
    }
    shim.monitor = tidegate_monitor_open(shim.library, MONITOR_NAME);
    shim.gate = tidegate_gate_open(shim.library, GATE_NAME);
    if (!shim.monitor || !shim.gate)
        return false;
    failover_hear_reload();
    return true;
}

static void release(void)
{
    struct tidegate *library = shim.library;

    loop_stop();
    requests_stop();
    jobs_forget();
    /* First, since another thread may fork at any time. */
    shim.library = NULL;
    tidegate_close(library);
    redis.FreeThreadSafeContext(shim.log);
}

int RedisModule_OnLoad(struct context *context, struct string **words, int count)
{
    const char *missing = api_resolve(context);

    if (missing) {
        if (redis.Log)
            redis.Log(context, "warning", "tidegate needs a newer server: this one lacks %s",
                      missing);
        return API_FAILED;
    }
    if (redis.IsModuleNameBusy("tidegate"))
        return API_FAILED;
    redis.SetModuleAttribs(context, "tidegate", 1, 1);
    if (count != 1) {
        redis.Log(context, "warning", "give one argument, the path of the configuration file");
        return API_FAILED;
    }
    declare_options(context);
    shim.log = redis.GetDetachedThreadSafeContext(context);
    if (open_library(redis.StringPtrLen(words[0], NULL)) && requests_start() &&
        commands_register(context) && redis.RegisterInfoFunc(context, info_write) == API_OK &&
        interruptions_subscribe(context) && !pthread_atfork(NULL, NULL, leave_library_to_parent) &&
        loop_start(context))
        return API_OK;
    redis.Log(context, "warning", "could not start");
    release();
    return API_FAILED;
}

int RedisModule_OnUnload(struct context *context)
{
    if (jobs_totals().open || failover_is_open()) {
        redis.Log(context, "warning",
                  "not unloading: cancel the jobs and abort the failover first");
        return API_FAILED;
    }
    release();
    return API_OK;
}
