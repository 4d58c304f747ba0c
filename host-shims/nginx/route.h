/* Routes a request once it has passed the access checks, and gives the outcome as variables. */
#ifndef NGINX_ROUTE_H
#define NGINX_ROUTE_H

#include "conf.h"

ngx_int_t route_add_variables(ngx_conf_t *);
ngx_int_t route_add_handler(ngx_conf_t *);

#endif
