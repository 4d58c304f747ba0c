#include "worker.h"

#include "routers.h"
#include "zone.h"

enum {
    REFRESH_MS = 250
};

static struct {
    struct main_conf *settings;
    struct tidegate_shared_memory memory;
    struct tidegate *library;
    ngx_event_t refresh;
    bool has_new_rules;
    bool is_behind;
} worker;

static void log_line(void *context, enum tidegate_log_level level, const char *message)
{
    static const ngx_uint_t levels[] = {
        [TIDEGATE_LOG_ERROR] = NGX_LOG_ERR,
        [TIDEGATE_LOG_WARNING] = NGX_LOG_WARN,
        [TIDEGATE_LOG_INFO] = NGX_LOG_NOTICE,
    };

    (void)context;
    ngx_log_error(levels[level], ngx_cycle->log, 0, "tidegate: %s", message);
}

static void log_warning(void *context, const char *warning)
{
    (void)context;
    /* nginx's default level hides mere warnings, and these misroute requests. */
    log_line(NULL, TIDEGATE_LOG_ERROR, warning);
}

/* A refusal is for worker_check's caller to log, and `nginx -t` puts nothing in force. */
static void log_during_check(void *context, enum tidegate_log_level level, const char *message)
{
    if (level == TIDEGATE_LOG_WARNING || (level == TIDEGATE_LOG_INFO && !ngx_test_config))
        log_line(context, level, message);
}

static void note_new_rules(void *context, const struct tidegate_value *settings, const void *config)
{
    (void)context, (void)settings, (void)config;
    worker.has_new_rules = true;
}

bool worker_is_running(void)
{
    return worker.library != NULL;
}

void worker_each_warning(void (*visit)(void *context, const char *), void *context)
{
    routers_each_warning(&worker.settings->routers, visit, context);
    zone_each_warning(worker.settings->zone, visit, context);
}

struct tidegate *worker_library(void)
{
    worker.is_behind = tidegate_follow(worker.library, NULL) != TIDEGATE_OK;
    if (worker.has_new_rules) {
        worker.has_new_rules = !routers_bind(&worker.settings->routers, worker.library);
        if (ngx_worker == 0)
            worker_each_warning(log_warning, NULL);
    }
    return worker.library;
}

bool worker_catch_up(void)
{
    (void)worker_library();
    return !worker.is_behind;
}

static void refresh(ngx_event_t *timer)
{
    if (ngx_exiting)
        return;
    (void)tidegate_refresh(worker.library, NULL);
    (void)worker_library();
    ngx_add_timer(timer, REFRESH_MS);
}

/* False means that the configuration does not use the module. */
static bool open_library(ngx_cycle_t *cycle,
                         void (*log)(void *, enum tidegate_log_level, const char *),
                         struct tidegate_error *error)
{
    static const struct tidegate_setting no_settings[] = {{0}};
    static const struct tidegate_host_group group = {
        .size = sizeof group, .name = "nginx", .settings = no_settings, .commit = note_new_rules};
    struct main_conf *settings = main_conf_of(cycle);

    if (!settings || !settings->path.len)
        return false;
    worker.settings = settings;
    worker.memory = zone_memory(settings->zone);
    worker.has_new_rules = true;
    worker.library = tidegate_open(
        &(struct tidegate_options){
            .size = sizeof(struct tidegate_options),
            .config_path = (const char *)settings->path.data,
            .host_group = &group,
            .log = log,
            .peek_state_dir = true,
            .uses_library_clock = true,
            .shared_memory = &worker.memory,
            .routes_only = true,
        },
        error);
    return true;
}

void worker_check(ngx_cycle_t *cycle, struct tidegate_error *error)
{
    /* Binding gives the warnings, which no worker will. */
    if (open_library(cycle, log_during_check, error) && !error->code && ngx_test_config)
        (void)worker_library();
    worker_stop(cycle);
}

ngx_int_t worker_start(ngx_cycle_t *cycle)
{
    struct tidegate_error error;

    /* The cache manager and loader come through here too. */
    if (ngx_process == NGX_PROCESS_HELPER || !open_library(cycle, log_line, &error))
        return NGX_OK;
    if (!worker.library) {
        ngx_log_error(NGX_LOG_EMERG, cycle->log, 0, "tidegate: %s", error.message);
        return NGX_ERROR;
    }
    (void)worker_library();
    worker.refresh = (ngx_event_t){.handler = refresh, .log = cycle->log, .cancelable = 1};
    /* nginx's debug log takes an event's data for a connection. */
    worker.refresh.data = cycle->connections;
    ngx_add_timer(&worker.refresh, REFRESH_MS);
    return NGX_OK;
}

void worker_stop(ngx_cycle_t *cycle)
{
    (void)cycle;
    tidegate_close(worker.library);
    worker.library = NULL;
}
