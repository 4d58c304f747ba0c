/* Loading and unloading: `loadmodule tidegate_redis.so FILE`.
 *
 * The files of this folder are the adapter: they open the library, measure the server, keep time
 * and serve the operator's controls. The work itself is in jobs/. A job may call the adapter, and
 * the adapter reaches a job only through its struct job_kind. */
#include "commands.h"
#include "controls.h"
#include "info.h"
#include "jobs/jobs.h"
#include "loop.h"
#include "redis_group.h"
#include "requests.h"
#include "shim.h"

#include <pthread.h>

TIDEGATE_API int RedisModule_OnLoad(struct context *, struct string **words, int count);
TIDEGATE_API int RedisModule_OnUnload(struct context *);

static const struct job_kind *const job_kinds[] = {&delete_kind, &failover_kind, NULL};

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

/* A child that is saving can outlive the server, and would keep `state_dir` locked against the
 * next one. */
static void leave_library_to_parent(void)
{
    tidegate_leave_to_parent(shim.library);
    shim.library = NULL;
}

/* The server turns these features off unless every loaded module declares that it supports
 * them. This one keeps nothing in the keyspace, and runs no job on a replica. */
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
    shim_announce_reload();
    return true;
}

static bool start_jobs(struct context *context)
{
    EACH_JOB_KIND (kind)
        if (!(*kind)->start(context))
            return false;
    return true;
}

static void release(void)
{
    struct tidegate *library = shim.library;

    loop_stop();
    requests_stop();
    EACH_JOB_KIND (kind)
        if ((*kind)->stop)
            (*kind)->stop();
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
    shim.job_kinds = job_kinds;
    shim.log = redis.GetDetachedThreadSafeContext(context);
    if (open_library(redis.StringPtrLen(words[0], NULL)) && requests_start() &&
        commands_start(context) && start_jobs(context) &&
        commands_add(context, control_subcommands) &&
        redis.RegisterInfoFunc(context, info_write) == API_OK &&
        !pthread_atfork(NULL, NULL, leave_library_to_parent) && loop_start(context))
        return API_OK;
    redis.Log(context, "warning", "could not start");
    release();
    return API_FAILED;
}

int RedisModule_OnUnload(struct context *context)
{
    EACH_JOB_KIND (kind) {
        if (!(*kind)->is_open())
            continue;
        redis.Log(context, "warning",
                  "not unloading: cancel the jobs and abort the failover first");
        return API_FAILED;
    }
    release();
    return API_OK;
}
