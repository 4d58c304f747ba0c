/* The directives, and the tables by which nginx finds the module.
 *
 * The master never opens the library or runs a policy. Each worker opens its own (worker.c), and
 * they agree through one zone of shared memory (zone.c). The zone holds the accepted rules, the
 * backends' states and the pins, and must outlive the workers:
 *
 * - On a reload, the new configuration keeps the zone if tidegate_config names the same path. New
 *   workers take the rules from it, while the old ones finish their requests beside them.
 * - On a binary upgrade, the new master inherits the zone as a memory file and maps it at the same
 *   address (handover.c). If it cannot, the upgrade fails and the old nginx goes on.
 * - Where an empty zone would replace a running nginx, and under `nginx -t`, a child process first
 *   loads the file (check.c), so that a broken one is refused before any request depends on it.
 *
 * route.c routes requests, waiting.c holds those that are queued, and control.c serves operators.
 */
#include "check.h"
#include "conf.h"
#include "control.h"
#include "handover.h"
#include "route.h"
#include "routers.h"
#include "worker.h"
#include "zone.h"

__attribute__((visibility("default"))) extern ngx_module_t ngx_http_tidegate_module;

/* nginx's macros for these cast an integer to a pointer. */
static char *const conf_error = NGX_CONF_ERROR; // NOLINT(performance-no-int-to-ptr)
static void *const unset = NGX_CONF_UNSET_PTR;  // NOLINT(performance-no-int-to-ptr)

static char *set_config(ngx_conf_t *cf, ngx_command_t *command, void *conf)
{
    struct main_conf *settings = conf;
    ngx_str_t *words = cf->args->elts;
    ssize_t bytes = ZONE_BYTES_DEFAULT;

    (void)command;
    if (settings->path.len)
        return "is duplicate";
    if (!words[1].len)
        return "needs a path";
    if (cf->args->nelts > 2) {
        static const char key[] = "zone=";

        if (ngx_strncmp(words[2].data, key, strlen(key)) != 0)
            return "takes a path, and then only zone=SIZE";
        bytes =
            ngx_parse_size(&(ngx_str_t){words[2].len - strlen(key), words[2].data + strlen(key)});
        if (bytes < ZONE_BYTES_MIN)
            return "needs a zone of at least 4m";
    }
    settings->path = words[1];
    if (ngx_conf_full_name(cf->cycle, &settings->path, 1) != NGX_OK)
        return conf_error;
    settings->zone = zone_add(cf, &settings->path, (size_t)bytes, check_file);
    return settings->zone ? NGX_CONF_OK : conf_error;
}

static struct main_conf *note_use(ngx_conf_t *cf, const ngx_command_t *command)
{
    struct main_conf *settings = ngx_http_conf_get_module_main_conf(cf, ngx_http_tidegate_module);

    if (!settings->first_use.len)
        settings->first_use = command->name;
    return settings;
}

static char *set_route(ngx_conf_t *cf, ngx_command_t *command, void *conf)
{
    struct location_conf *location = conf;
    const char *name = (const char *)((ngx_str_t *)cf->args->elts)[1].data;

    if (location->router != unset)
        return "is duplicate";
    location->router = NULL;
    if (!strcmp(name, "off"))
        return NGX_CONF_OK;
    if (!*name || strlen(name) > TIDEGATE_NAME_MAX)
        return "needs a router's name, of at most 127 bytes";
    location->router = routers_add(&note_use(cf, command)->routers, name);
    return location->router ? NGX_CONF_OK : conf_error;
}

/* The module's own pages are never routed: they must answer while the file is broken. */
static char *serve_with(ngx_conf_t *cf, const ngx_command_t *command,
                        struct location_conf *location, ngx_http_handler_pt handler)
{
    ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);

    if (core->handler || location->router != unset)
        return "needs a location of its own";
    note_use(cf, command);
    core->handler = handler;
    location->router = NULL;
    return NGX_CONF_OK;
}

static char *set_metrics(ngx_conf_t *cf, ngx_command_t *command, void *conf)
{
    return serve_with(cf, command, conf, control_serve_metrics);
}

static char *set_control(ngx_conf_t *cf, ngx_command_t *command, void *conf)
{
    struct location_conf *location = conf;
    ngx_str_t *words = cf->args->elts;

    location->operators = ngx_array_create(cf->pool, cf->args->nelts, sizeof(ngx_cidr_t));
    if (!location->operators)
        return conf_error;
    for (ngx_uint_t index = 1; index < cf->args->nelts; index++) {
        ngx_cidr_t *cidr = ngx_array_push(location->operators);

        if (!cidr)
            return conf_error;
        *cidr = (ngx_cidr_t){.family = AF_UNIX};
        if (ngx_strcmp(words[index].data, "unix:") != 0 &&
            ngx_ptocidr(&words[index], cidr) != NGX_OK) {
            ngx_conf_log_error(NGX_LOG_EMERG, cf, 0,
                               "\"%V\" is not an address, a network or \"unix:\"", &words[index]);
            return conf_error;
        }
    }
    return serve_with(cf, command, location, control_serve);
}

static ngx_command_t commands[] = {
    {ngx_string("tidegate_config"), NGX_HTTP_MAIN_CONF | NGX_CONF_TAKE12, set_config,
     NGX_HTTP_MAIN_CONF_OFFSET},
    {ngx_string("tidegate_route"), NGX_HTTP_LOC_CONF | NGX_CONF_TAKE1, set_route,
     NGX_HTTP_LOC_CONF_OFFSET},
    {ngx_string("tidegate_pin"), NGX_HTTP_LOC_CONF | NGX_CONF_TAKE1,
     ngx_http_set_complex_value_slot, NGX_HTTP_LOC_CONF_OFFSET,
     offsetof(struct location_conf, pin)},
    {ngx_string("tidegate_metrics"), NGX_HTTP_LOC_CONF | NGX_CONF_NOARGS, set_metrics,
     NGX_HTTP_LOC_CONF_OFFSET},
    {ngx_string("tidegate_control"), NGX_HTTP_LOC_CONF | NGX_CONF_ANY, set_control,
     NGX_HTTP_LOC_CONF_OFFSET},
    ngx_null_command,
};

static void *create_main_conf(ngx_conf_t *cf)
{
    struct main_conf *settings = ngx_pcalloc(cf->pool, sizeof *settings);

    conf_module = &ngx_http_tidegate_module;
    if (!settings ||
        ngx_array_init(&settings->routers, cf->pool, 4, sizeof(struct router *)) != NGX_OK)
        return NULL;
    return settings;
}

static void *create_location_conf(ngx_conf_t *cf)
{
    struct location_conf *location = ngx_palloc(cf->pool, sizeof *location);

    if (location)
        *location = (struct location_conf){.router = unset, .pin = unset};
    return location;
}

static void *inherited(void *own, void *outer)
{
    void *value = own == unset ? outer : own;

    return value == unset ? NULL : value;
}

static char *merge_location_conf(ngx_conf_t *cf, void *parent, void *child)
{
    const struct location_conf *outer = parent;
    struct location_conf *location = child;

    (void)cf;
    location->router = inherited(location->router, outer->router);
    location->pin = inherited(location->pin, outer->pin);
    if (!location->operators)
        location->operators = outer->operators;
    return NGX_CONF_OK;
}

static ngx_int_t finish_conf(ngx_conf_t *cf)
{
    const struct main_conf *settings =
        ngx_http_conf_get_module_main_conf(cf, ngx_http_tidegate_module);

    if (settings->first_use.len && !settings->path.len) {
        ngx_log_error(NGX_LOG_EMERG, cf->log, 0,
                      "\"%V\" needs \"tidegate_config\" in the http block", &settings->first_use);
        return NGX_ERROR;
    }
    /* A lone process keeps running through a reload, and nginx would not start the module again. */
    if (ngx_process == NGX_PROCESS_SINGLE && !ngx_is_init_cycle(cf->cycle->old_cycle) &&
        (settings->path.len || worker_is_running())) {
        ngx_log_error(
            NGX_LOG_ERR, cf->log, 0,
            "tidegate: with \"master_process off\", restart nginx instead of reloading it");
        return NGX_ERROR;
    }
    return settings->routers.nelts ? route_add_handler(cf) : NGX_OK;
}

static ngx_http_module_t http_module = {
    .preconfiguration = route_add_variables,
    .postconfiguration = finish_conf,
    .create_main_conf = create_main_conf,
    .create_loc_conf = create_location_conf,
    .merge_loc_conf = merge_location_conf,
};

ngx_module_t ngx_http_tidegate_module = {
    NGX_MODULE_V1,
    .ctx = &http_module,
    .commands = commands,
    .type = NGX_HTTP_MODULE,
    .init_module = handover_end,
    .init_process = worker_start,
    .exit_process = worker_stop,
};

/* What load_module looks up. */
__attribute__((visibility("default")))
ngx_module_t *ngx_modules[] = {&ngx_http_tidegate_module, NULL};
__attribute__((visibility("default"))) char *ngx_module_names[] = {"ngx_http_tidegate_module",
                                                                   NULL};
