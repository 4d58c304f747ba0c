/* The content handlers of tidegate_metrics and tidegate_control. */
#ifndef NGINX_CONTROL_H
#define NGINX_CONTROL_H

#include "conf.h"

ngx_int_t control_serve_metrics(ngx_http_request_t *);
ngx_int_t control_serve(ngx_http_request_t *);

#endif
