#include "route.h"

#include "page.h"
#include "waiting.h"
#include "worker.h"
#include "zone.h"

struct routing {
    struct waiter waiter;
    /* The variables. `upstream` is only ever the name of an upstream block. */
    const char *upstream;
    const char *reason;
    /* While it waits: where it will go. */
    const char *awaited;
};

static void end_routing(void *data)
{
    struct routing *routing = data;

    waiter_leave(&routing->waiter);
}

static bool has_error_page(ngx_http_request_t *request, ngx_int_t status)
{
    const ngx_http_core_loc_conf_t *core =
        ngx_http_get_module_loc_conf(request, ngx_http_core_module);

    for (ngx_uint_t index = 0; core->error_pages && index < core->error_pages->nelts; index++)
        if (((ngx_http_err_page_t *)core->error_pages->elts)[index].status == status)
            return !request->error_page;
    return false;
}

/* Percent-encodes all but printable ASCII, so that the text is safe in any header. */
static const char *encode(ngx_pool_t *pool, const char *text)
{
    u_char *encoded = ngx_pnalloc(pool, 3 * strlen(text) + 1);
    u_char *end = encoded;

    if (!encoded)
        return NULL;
    for (const u_char *at = (const u_char *)text; *at; at++)
        if (*at < ' ' || *at > '~' || strchr("%\"&'<>\\", *at))
            end = ngx_sprintf(end, "%%%02Xd", *at);
        else
            *end++ = *at;
    *end = '\0';
    return (const char *)encoded;
}

/* A server error's reason is one of a few short words, and never a rule's own text. */
static struct log_limit *limit_of(struct router *router, const char *reason)
{
    struct reason_log *log = router->reason_logs;

    while (log < router->reason_logs + REASON_LOGS - 1 && *log->reason &&
           strcmp(log->reason, reason) != 0)
        log++;
    ngx_cpystrn((u_char *)log->reason, (u_char *)reason, sizeof log->reason);
    return &log->limit;
}

static void log_rejection(const struct routing *routing, ngx_int_t status)
{
    struct router *router = routing->waiter.router;
    ngx_log_t *log = routing->waiter.request->connection->log;
    ngx_uint_t count = status >= NGX_HTTP_INTERNAL_SERVER_ERROR
                           ? log_limit_count(limit_of(router, routing->reason))
                           : 0;

    if (count) {
        ngx_log_error(NGX_LOG_ERR, log, 0,
                      "tidegate: router %s rejected a request: %s (%ui since this worker last "
                      "logged one as an error)",
                      router->name, routing->reason, count);
        return;
    }
    ngx_log_error(NGX_LOG_INFO, log, 0, "tidegate: router %s rejected a request: %s", router->name,
                  routing->reason);
}

static ngx_int_t reject(struct routing *routing, ngx_int_t status, const char *reason)
{
    ngx_http_request_t *request = routing->waiter.request;

    routing->reason = encode(request->pool, reason);
    if (!routing->reason || !page_add_header(request, "Tidegate-Reason", routing->reason))
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    log_rejection(routing, status);
    if (has_error_page(request, status))
        return status;
    ngx_http_finalize_request(request,
                              page_send(request, (ngx_uint_t)status, "text/plain; charset=utf-8",
                                        reason, strlen(reason)));
    return NGX_DONE;
}

static ngx_int_t rejection_status(uint32_t rejection)
{
    switch (rejection) {
    case TIDEGATE_REJECTED_BY_RULE:
        return NGX_HTTP_FORBIDDEN;
    case TIDEGATE_REJECTED_NO_ROUTE:
        return NGX_HTTP_NOT_FOUND;
    default:
        return NGX_HTTP_SERVICE_UNAVAILABLE;
    }
}

static ngx_int_t follow_route(struct routing *routing, const struct tidegate_route *route,
                              const char *pin)
{
    struct waiter *waiter = &routing->waiter;

    if (route->routing == TIDEGATE_REJECT)
        return reject(routing, rejection_status(route->rejection), route->reason);
    if (route->backend_index == TIDEGATE_NONE) {
        (void)tidegate_router_withdraw(waiter->router->handle, waiter->id);
        /* A rejected request takes no pin. An answer from an older pin has no line. */
        if (pin && route->line)
            (void)tidegate_router_unpin(waiter->router->handle, pin, NULL, NULL);
        return reject(routing, NGX_HTTP_BAD_GATEWAY, "no_upstream");
    }
    if (route->routing == TIDEGATE_SEND) {
        routing->upstream = waiter->router->upstreams[route->backend_index];
        return NGX_DECLINED;
    }
    routing->awaited = waiter->router->upstreams[route->backend_index];
    return waiter_start(waiter) ? NGX_AGAIN : NGX_HTTP_INTERNAL_SERVER_ERROR;
}

static ngx_int_t ask_router(struct routing *routing, ngx_http_complex_value_t *pin_source)
{
    ngx_http_request_t *request = routing->waiter.request;
    struct router *router = routing->waiter.router;
    struct tidegate_ticket ticket = {sizeof ticket, TIDEGATE_NOW, routing->waiter.id};
    struct tidegate_text values[TIDEGATE_ATTRIBUTES_MAX];
    struct tidegate_route route;
    char pin_text[TIDEGATE_ID_MAX + 1];
    ngx_str_t pin = ngx_null_string;

    if (!worker_catch_up() || !router->caller)
        return reject(routing, NGX_HTTP_SERVICE_UNAVAILABLE, "unavailable");
    if (!router_read(router, request, values) ||
        (pin_source && ngx_http_complex_value(request, pin_source, &pin) != NGX_OK))
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    if (pin.len) {
        if (pin.len > TIDEGATE_ID_MAX || memchr(pin.data, '\0', pin.len))
            return reject(routing, NGX_HTTP_BAD_REQUEST, "bad_pin");
        ngx_cpystrn((u_char *)pin_text, pin.data, pin.len + 1);
        ticket.pin = pin_text;
    }
    waiter_assign_id(&routing->waiter);
    route.size = sizeof route;
    zone_keep_reserve(ticket.pin != NULL);
    int result = tidegate_route_ticket(router->caller, values, &ticket, &route, NULL);
    zone_keep_reserve(false);
    if (result == TIDEGATE_BAD_REQUEST)
        return reject(routing, NGX_HTTP_BAD_REQUEST, "bad_pin");
    return follow_route(routing, &route, ticket.pin);
}

static ngx_int_t resume(struct routing *routing)
{
    if (routing->waiter.is_waiting)
        return NGX_AGAIN;
    if (routing->waiter.release == TIDEGATE_RELEASED) {
        routing->upstream = routing->awaited;
        return NGX_DECLINED;
    }
    return reject(routing, NGX_HTTP_SERVICE_UNAVAILABLE,
                  routing->waiter.release == TIDEGATE_RELEASE_EXPIRED ? "queue_timeout" : "failed");
}

static ngx_int_t handle(ngx_http_request_t *request)
{
    const struct location_conf *location = location_conf_of(request);

    if (!location->router)
        return NGX_DECLINED;
    struct routing *routing = ngx_http_get_module_ctx(request, (*conf_module));
    if (routing)
        return routing->awaited ? resume(routing) : NGX_DECLINED;

    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(request->pool, sizeof *routing);
    if (!cleanup)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    routing = cleanup->data;
    *routing = (struct routing){.waiter = {.request = request, .router = location->router}};
    cleanup->handler = end_routing;
    ngx_http_set_ctx(request, routing, (*conf_module));
    return ask_router(routing, location->pin);
}

ngx_int_t route_add_handler(ngx_conf_t *cf)
{
    ngx_http_core_main_conf_t *core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
    ngx_http_handler_pt *handler =
        ngx_array_push(&core->phases[NGX_HTTP_PRECONTENT_PHASE].handlers);

    if (!handler)
        return NGX_ERROR;
    *handler = handle;
    return NGX_OK;
}

/* An internal redirect clears a module's context but not the cleanups, whose newest is first. */
static const struct routing *latest_routing(const ngx_http_request_t *request)
{
    for (const ngx_pool_cleanup_t *cleanup = request->pool->cleanup; cleanup;
         cleanup = cleanup->next) {
        const struct routing *routing = cleanup->data;

        if (cleanup->handler == end_routing && routing->waiter.request == request)
            return routing;
    }
    return NULL;
}

static ngx_int_t get_variable(ngx_http_request_t *request, ngx_http_variable_value_t *value,
                              uintptr_t is_reason)
{
    const struct routing *routing = NULL;
    const char *text = NULL;

    /* The subrequests of `slice` and of a cache's background update start past the routing. */
    for (; request && !routing; request = request->parent)
        routing = latest_routing(request);
    if (routing)
        text = is_reason ? routing->reason : routing->upstream;
    *value = (ngx_http_variable_value_t){
        .len = text ? (unsigned)strlen(text) : 0,
        .valid = text != NULL,
        .not_found = !text,
        .no_cacheable = 1,
        .data = (u_char *)text,
    };
    return NGX_OK;
}

ngx_int_t route_add_variables(ngx_conf_t *cf)
{
    static ngx_str_t names[] = {ngx_string("tidegate_backend"), ngx_string("tidegate_reason")};

    for (uintptr_t is_reason = 0; is_reason < 2; is_reason++) {
        /* Subrequests share the cache of variables, and may have routes of their own. */
        ngx_http_variable_t *variable =
            ngx_http_add_variable(cf, &names[is_reason], NGX_HTTP_VAR_NOCACHEABLE);

        if (!variable)
            return NGX_ERROR;
        variable->get_handler = get_variable;
        variable->data = is_reason;
    }
    return NGX_OK;
}
