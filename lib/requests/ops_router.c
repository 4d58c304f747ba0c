/* Requests to a router. */
#include "requests/ops.h"
#include "util/error.h"

#include <string.h>

enum {
    ATTRS_MAX = 1024
};

static struct tidegate_router *request_router(struct request *request)
{
    if (fields_end(&request->fields))
        return NULL;
    request->router = tidegate_router_open(request->library, request->name);
    if (!request->router)
        (void)error_no_memory(request->error);
    return request->router;
}

struct attributes {
    size_t count;
    const char *names[ATTRS_MAX];
    struct tidegate_text values[ATTRS_MAX];
};

static void read_attributes(const struct json *object, struct attributes *attributes,
                            struct tidegate_error *error)
{
    attributes->count = 0;
    if (!error->code && object && object->count > ATTRS_MAX)
        error_format(error, TIDEGATE_TOO_LARGE, "attrs has more than %d members", ATTRS_MAX);
    EACH_JSON (member, object) {
        if (error->code)
            return;
        if (member->type != JSON_NULL && member->type != JSON_STRING)
            fields_fault(error, "the attribute %.80s must be a string", member->key);
        if (member->type != JSON_STRING)
            continue;
        attributes->names[attributes->count] = member->key;
        attributes->values[attributes->count++] =
            (struct tidegate_text){member->text, strlen(member->text)};
    }
}

int op_route(struct request *request)
{
    struct tidegate_ticket ticket = {.size = sizeof ticket, .now = request->now};
    struct tidegate_route route = {.size = sizeof route};
    struct attributes attributes;

    ticket.id = field_text(&request->fields, "id", OPTIONAL);
    ticket.pin = field_text(&request->fields, "pin", OPTIONAL);
    read_attributes(field(&request->fields, "attrs", JSON_OBJECT, OPTIONAL), &attributes,
                    request->error);
    struct tidegate_router *router = request_router(request);
    if (!router || tidegate_router_route(router, attributes.count, attributes.names,
                                         attributes.values, &ticket, &route, request->error))
        return request->error->code;
    tidegate_write_text(request->out, "verdict", tidegate_routing_name(route.routing));
    tidegate_write_text(request->out, "backend", *route.backend ? route.backend : NULL);
    tidegate_write_text(request->out, "reason", *route.reason ? route.reason : NULL);
    return TIDEGATE_OK;
}

int op_unpin(struct request *request)
{
    const char *pin = field_text(&request->fields, "pin", REQUIRED);
    struct tidegate_router *router = request_router(request);
    bool was_pinned = false;

    if (!router || tidegate_router_unpin(router, pin, &was_pinned, request->error))
        return request->error->code;
    tidegate_write_boolean(request->out, "unpinned", was_pinned);
    return TIDEGATE_OK;
}

struct released_id {
    struct released_id *next;
    enum tidegate_release release;
    char id[];
};

/* The library gives ids in one order, and the answer has a list for each way out. */
struct released_ids {
    struct request *request;
    struct released_id *first;
    struct released_id **end;
};

static void collect(void *context, const char *id, const char *backend,
                    enum tidegate_release release)
{
    struct released_ids *ids = context;
    struct released_id *entry = arena_allocate(ids->request->arena, sizeof *entry + strlen(id) + 1);

    (void)backend;
    if (!entry) {
        error_format(ids->request->error, TIDEGATE_NO_MEMORY,
                     "out of memory for the ids that left the queue, which are lost");
        return;
    }
    entry->release = release;
    stpcpy(entry->id, id);
    *ids->end = entry;
    ids->end = &entry->next;
}

/* A close that could not be stored has still taken effect, so it is answered with a warning. */
static int close_backend(struct request *request, const char *backend)
{
    struct tidegate_error fault;
    int result = tidegate_router_close_backend(request->router, request->now, backend, &fault);

    if (result == TIDEGATE_STORE_FAILED)
        tidegate_write_text(request->out, "store_error", fault.message);
    else if (result)
        *request->error = fault;
    return request->error->code;
}

struct backend_search {
    const char *name;
    bool is_found;
};

static void look_for_backend(void *context, const struct tidegate_backend_status *backend)
{
    struct backend_search *search = context;

    search->is_found |= !backend->removed && !strcmp(backend->name, search->name);
}

/* The host gets only what the library would accept. */
static int leave_to_host(struct request *request, const char *backend, uint32_t state)
{
    struct backend_search search = {backend};

    if (tidegate_router_each_backend(request->router, look_for_backend, &search, request->error))
        return request->error->code;
    if (!search.is_found)
        return error_set(request->error, TIDEGATE_NOT_FOUND,
                         "the router %s has no backend \"%.200s\"", request->name, backend);
    return request_host_control(request,
                                (struct tidegate_control){.state = state, .backend = backend});
}

static int sweep(struct request *request, const char *backend, uint32_t state,
                 tidegate_release_visitor *visit)
{
    struct tidegate_router *router = request_router(request);
    struct released_ids ids = {request, NULL, &ids.first};

    /* `queue_limit` bounds the ids, and none may be lost to the limit on requests. */
    request->arena->bytes_max = 0;
    bool is_hosts = request->options->control != NULL;
    if (router && backend && (is_hosts || state == TIDEGATE_BACKEND_CLOSED)) {
        if (is_hosts ? leave_to_host(request, backend, state) : close_backend(request, backend))
            return request->error->code;
        backend = NULL;
    }
    if (router && backend)
        (void)tidegate_router_set_backend(router, request->now, backend, state, visit, &ids,
                                          request->error);
    else if (router)
        (void)tidegate_router_sweep(router, request->now, visit, &ids, request->error);

    for (uint32_t release = 0; tidegate_release_name(release); release++) {
        tidegate_write_array(request->out, tidegate_release_name(release));
        for (const struct released_id *entry = ids.first; entry; entry = entry->next)
            if (entry->release == release)
                tidegate_write_text(request->out, NULL, entry->id);
        tidegate_write_end(request->out);
    }
    return request->error->code;
}

int op_backend(struct request *request)
{
    const char *backend = field_text(&request->fields, "backend", REQUIRED);
    uint32_t state = field_choice(&request->fields, "state", tidegate_backend_state_name);
    bool keeps_queue = field_flag(&request->fields, "keep_queue") || request->options->keeps_queues;

    return sweep(request, backend, state, keeps_queue ? NULL : collect);
}

int op_sweep(struct request *request)
{
    return sweep(request, NULL, 0, collect);
}

struct backend_walk {
    struct tidegate_writer *out;
    const char *router; /* NULL once its object has been opened */
};

static void reply_backend(void *context, const struct tidegate_backend_status *backend)
{
    struct backend_walk *walk = context;
    struct tidegate_writer *out = walk->out;

    if (walk->router) {
        tidegate_write_object(out, walk->router);
        tidegate_write_object(out, "backends");
        walk->router = NULL;
    }
    tidegate_write_object(out, backend->name);
    tidegate_write_text(out, "state", tidegate_backend_state_name(backend->state));
    tidegate_write_boolean(out, "enabled", backend->enabled);
    tidegate_write_boolean(out, "removed", backend->removed);
    tidegate_write_integer(out, "queue_depth", (int64_t)backend->queue_depth);
    tidegate_write_integer(out, "pins", (int64_t)backend->pins);
    tidegate_write_integer(out, "sent", (int64_t)backend->sent);
    tidegate_write_integer(out, "queued", (int64_t)backend->queued);
    tidegate_write_integer(out, "rejected", (int64_t)backend->rejected);
    tidegate_write_end(out);
}

bool reply_router_status(struct request *request, const char *name)
{
    struct tidegate_router *router = tidegate_router_open(request->library, name);
    struct backend_walk walk = {request->out, name};

    if (router &&
        tidegate_router_each_backend(router, reply_backend, &walk, NULL) == TIDEGATE_NO_MEMORY)
        (void)error_no_memory(request->error);
    tidegate_router_close(router);
    if (walk.router)
        return false;
    tidegate_write_end(request->out);
    tidegate_write_end(request->out);
    return true;
}
