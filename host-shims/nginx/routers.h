/* The routers that locations name. Their attributes are nginx's variables, and their backends are
 * its upstreams. */
#ifndef NGINX_ROUTERS_H
#define NGINX_ROUTERS_H

#include "conf.h"
#include "log_limit.h"

#include <tidegate/host.h>

struct attribute {
    char name[TIDEGATE_NAME_MAX + 1];
    u_char variable[TIDEGATE_NAME_MAX + 1]; /* the name in lower case */
    size_t length;
    ngx_uint_t hash;
};

enum {
    REASON_LOGS = 16
};

struct reason_log {
    char reason[32]; /* empty while it is unused */
    struct log_limit limit;
};

struct router {
    const char *name;
    struct tidegate_router *handle;
    struct tidegate_caller *caller; /* NULL only for want of memory */
    const char **upstreams;
    struct reason_log reason_logs[REASON_LOGS];

    /* What the rules in force read. */
    size_t attribute_count;
    struct attribute attributes[TIDEGATE_ATTRIBUTES_MAX];
    const char *attribute_names[TIDEGATE_ATTRIBUTES_MAX + 1];
};

/* Finds or adds one while nginx reads its configuration. NULL means no memory. */
struct router *routers_add(ngx_array_t *routers, const char *name);

/* Fits each to the rules in force. False means no memory. */
bool routers_bind(const ngx_array_t *routers, struct tidegate *);

/* Visits a line for each router, variable or upstream that one file names and the other lacks. */
void routers_each_warning(const ngx_array_t *routers, void (*visit)(void *context, const char *),
                          void *context);

/* Fills in one value for each attribute. False means that nginx could not evaluate one. */
bool router_read(struct router *, ngx_http_request_t *, struct tidegate_text *values);

#endif
