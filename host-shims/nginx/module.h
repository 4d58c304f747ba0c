/* What the directives set. */
#ifndef NGINX_MODULE_H
#define NGINX_MODULE_H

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

extern __attribute__((visibility("default"))) ngx_module_t ngx_http_tidegate_module;

#endif
