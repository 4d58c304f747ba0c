/* What the directives set. */
#ifndef NGINX_CONF_H
#define NGINX_CONF_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>
#include <stdbool.h>

struct main_conf {
    ngx_str_t path; /* absolute and terminated; empty while the module is unused */
    ngx_shm_zone_t *zone;
    ngx_array_t routers; /* of struct router *, one for each name */
    ngx_str_t first_use; /* a directive that needs `path` */
};

struct location_conf {
    struct router *router; /* NULL where nothing is routed */
    ngx_http_complex_value_t *pin;
    ngx_array_t *operators; /* of ngx_cidr_t: who may use tidegate_control */
};

/* nginx finds a module's data by its descriptor, which module.c sets here as nginx.conf is read. */
extern ngx_module_t *conf_module;

/* NULL if nginx.conf has no http block. */
struct main_conf *main_conf_of(const volatile ngx_cycle_t *);
const struct location_conf *location_conf_of(const ngx_http_request_t *);

#endif
