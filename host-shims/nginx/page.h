/* The module's own answers. */
#ifndef NGINX_PAGE_H
#define NGINX_PAGE_H

#include "conf.h"

/* Both strings must last as long as the request. It replaces a header that was added with this
 * same `name` pointer. False means no memory. */
bool page_add_header(ngx_http_request_t *, const char *name, const char *value);

/* Sends a copy of the text and a line end. Finalize the request with the result. */
ngx_int_t page_send(ngx_http_request_t *, ngx_uint_t status, const char *type, const char *text,
                    size_t length);

#endif
