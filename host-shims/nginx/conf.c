#include "conf.h"

ngx_module_t *conf_module;

struct main_conf *main_conf_of(const volatile ngx_cycle_t *cycle)
{
    return conf_module ? ngx_http_cycle_get_module_main_conf(cycle, (*conf_module)) : NULL;
}

const struct location_conf *location_conf_of(const ngx_http_request_t *request)
{
    return ngx_http_get_module_loc_conf(request, (*conf_module));
}
