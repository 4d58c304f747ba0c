#include "routers.h"

#include "util/error.h"

struct router *routers_add(ngx_array_t *routers, const char *name)
{
    struct router **known = routers->elts;

    for (ngx_uint_t index = 0; index < routers->nelts; index++)
        if (!strcmp(known[index]->name, name))
            return known[index];

    struct router *router = ngx_pcalloc(routers->pool, sizeof *router);
    struct router **place = router ? ngx_array_push(routers) : NULL;
    if (!place)
        return NULL;
    router->name = name;
    return *place = router;
}

/* Only upstream blocks count: proxy_pass would give any other name to the resolver. */
static const char **list_upstreams(ngx_pool_t *pool)
{
    const ngx_http_upstream_main_conf_t *conf =
        ngx_http_cycle_get_module_main_conf(ngx_cycle, ngx_http_upstream_module);
    ngx_http_upstream_srv_conf_t **upstreams = conf->upstreams.elts;
    const char **names = ngx_pcalloc(pool, (conf->upstreams.nelts + 1) * sizeof *names);
    size_t count = 0;

    for (ngx_uint_t index = 0; names && index < conf->upstreams.nelts; index++) {
        const ngx_str_t *host = &upstreams[index]->host;

        if (!(upstreams[index]->flags & NGX_HTTP_UPSTREAM_CREATE))
            continue;
        char *name = ngx_pcalloc(pool, host->len + 1);
        if (!name)
            return NULL;
        names[count++] = memcpy(name, host->data, host->len);
    }
    return names;
}

/* Gives the name of that backend's upstream block, or NULL if it has none. */
static const char *router_upstream(const struct router *router, const char *backend)
{
    const char **name = router->upstreams;

    while (*name && strcmp(*name, backend) != 0)
        name++;
    return *name;
}

static void add_attribute(void *context, const char *name)
{
    struct router *router = context;

    if (router->attribute_count == TIDEGATE_ATTRIBUTES_MAX)
        return;
    struct attribute *attribute = &router->attributes[router->attribute_count];
    snprintf(attribute->name, sizeof attribute->name, "%s", name);
    attribute->length = strlen(attribute->name);
    attribute->hash =
        ngx_hash_strlow(attribute->variable, (u_char *)attribute->name, attribute->length);
    router->attribute_names[router->attribute_count++] = attribute->name;
}

static bool bind_router(struct router *router, struct tidegate *library, ngx_pool_t *pool)
{
    tidegate_caller_close(router->caller);
    router->caller = NULL;
    router->attribute_count = 0;
    if (!router->upstreams)
        router->upstreams = list_upstreams(pool);
    if (!router->handle && router->upstreams)
        router->handle = tidegate_router_open(library, router->name);
    if (!router->handle || tidegate_router_each_attribute(router->handle, add_attribute, router,
                                                          NULL) == TIDEGATE_NO_MEMORY)
        return false;
    router->attribute_names[router->attribute_count] = NULL;
    router->caller =
        tidegate_caller_open(router->handle, router->attribute_names, router->upstreams);
    return router->caller != NULL;
}

bool routers_bind(const ngx_array_t *routers, struct tidegate *library)
{
    struct router **each = routers->elts;
    bool all_bound = true;

    for (ngx_uint_t index = 0; index < routers->nelts; index++)
        all_bound &= bind_router(each[index], library, routers->pool);
    return all_bound;
}

bool router_read(struct router *router, ngx_http_request_t *request, struct tidegate_text *values)
{
    for (size_t index = 0; index < router->attribute_count; index++) {
        struct attribute *attribute = &router->attributes[index];
        ngx_str_t name = {attribute->length, attribute->variable};
        const ngx_http_variable_value_t *value =
            ngx_http_get_variable(request, &name, attribute->hash);

        if (!value)
            return false;
        values[index] = value->not_found
                            ? (struct tidegate_text){0}
                            : (struct tidegate_text){(const char *)value->data, value->len};
    }
    return true;
}

static bool is_variable(struct attribute *attribute)
{
    ngx_http_core_main_conf_t *core =
        ngx_http_cycle_get_module_main_conf(ngx_cycle, ngx_http_core_module);
    const ngx_http_variable_t *families = core->prefix_variables.elts;

    /* nginx spells a header's hyphens as underscores. */
    if (!ngx_strncmp(attribute->variable, "http_", strlen("http_")) && strchr(attribute->name, '-'))
        return false;
    for (ngx_uint_t index = 0; index < core->prefix_variables.nelts; index++)
        if (attribute->length > families[index].name.len &&
            !ngx_strncmp(attribute->variable, families[index].name.data, families[index].name.len))
            return true;
    return ngx_hash_find(&core->variables_hash, attribute->hash, attribute->variable,
                         attribute->length) != NULL;
}

struct inspection {
    struct router *router;
    void (*visit)(void *context, const char *);
    void *context;
    struct tidegate_error line;
};

static void inspect_backend(void *context, const struct tidegate_backend_status *backend)
{
    struct inspection *inspection = context;

    if (!backend->enabled || backend->removed || router_upstream(inspection->router, backend->name))
        return;
    error_format(&inspection->line, TIDEGATE_NOT_FOUND,
                 "router %s: no upstream block is named \"%s\", so that backend's requests get 502",
                 inspection->router->name, backend->name);
    inspection->visit(inspection->context, inspection->line.message);
}

void routers_each_warning(const ngx_array_t *routers, void (*visit)(void *context, const char *),
                          void *context)
{
    for (ngx_uint_t index = 0; index < routers->nelts; index++) {
        struct router *router = ((struct router **)routers->elts)[index];
        struct inspection inspection = {router, visit, context};

        if (!router->handle ||
            tidegate_router_each_backend(router->handle, inspect_backend, &inspection, NULL)) {
            error_format(&inspection.line, TIDEGATE_NOT_FOUND,
                         "router %s: no accepted file defines it, so its locations answer 503",
                         router->name);
            visit(context, inspection.line.message);
        }
        for (size_t at = 0; at < router->attribute_count; at++) {
            if (is_variable(&router->attributes[at]))
                continue;
            error_format(
                &inspection.line, TIDEGATE_NOT_FOUND,
                "router %s: nginx has no variable $%s, so the rules that read it never match",
                router->name, router->attributes[at].name);
            visit(context, inspection.line.message);
        }
    }
}
