#include "requests/dispatcher.h"

#include "requests/ops.h"
#include "util/error.h"
#include "util/spelling.h"

#include <string.h>

static const struct op {
    const char *name;
    int (*handle)(struct request *);
    enum presence instance;
} ops[] = {
    {"tick", op_tick, REQUIRED},       {"set_limit", op_set_limit, REQUIRED},
    {"resume", op_resume, REQUIRED},   {"history", op_history, REQUIRED},
    {"status", op_status, OPTIONAL},   {"reload", op_reload, OPTIONAL},
    {"metrics", op_metrics, OPTIONAL}, {"cutover", op_cutover, REQUIRED},
    {"approve", op_approve, REQUIRED}, {"abort", op_abort, REQUIRED},
    {"audit", op_audit, REQUIRED},     {"reassign", op_reassign, REQUIRED},
    {"submit", op_submit, REQUIRED},   {"next", op_next, REQUIRED},
    {"publish", op_publish, REQUIRED}, {"finish", op_finish, REQUIRED},
    {"cancel", op_cancel, REQUIRED},   {"lookup", op_lookup, REQUIRED},
    {"resolve", op_resolve, REQUIRED}, {"runs", op_runs, REQUIRED},
    {"route", op_route, REQUIRED},     {"backend", op_backend, REQUIRED},
    {"sweep", op_sweep, REQUIRED},     {"unpin", op_unpin, REQUIRED},
};

enum {
    OP_COUNT = sizeof ops / sizeof *ops
};

bool dispatcher_start(struct dispatcher *dispatcher)
{
    dispatcher->arena = (struct arena){0};
    dispatcher->out = yajl_gen_alloc(NULL);
    return dispatcher->out != NULL;
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    if (dispatcher->out)
        yajl_gen_free(dispatcher->out);
    arena_free(&dispatcher->arena);
}

yajl_gen dispatch_begin(struct dispatcher *dispatcher)
{
    yajl_gen_reset(dispatcher->out, NULL);
    yajl_gen_clear(dispatcher->out);
    yajl_gen_map_open(dispatcher->out);
    return dispatcher->out;
}

struct response dispatch_end(struct dispatcher *dispatcher)
{
    struct response response = {.code = TIDEGATE_OK};
    const unsigned char *text = NULL;

    yajl_gen_map_close(dispatcher->out);
    yajl_gen_get_buf(dispatcher->out, &text, &response.length);
    response.text = (const char *)text;
    return response;
}

struct response dispatch_refusal(struct dispatcher *dispatcher, const char *code,
                                 const char *message)
{
    yajl_gen out = dispatch_begin(dispatcher);

    reply_object(out, "error");
    reply_text(out, "code", code);
    reply_text(out, "message", message);
    yajl_gen_map_close(out);
    return dispatch_end(dispatcher);
}

unsigned dispatch_http_status(int code)
{
    static const unsigned statuses[] = {
        [TIDEGATE_OK] = 200,         [TIDEGATE_BAD_REQUEST] = 400, [TIDEGATE_NOT_FOUND] = 404,
        [TIDEGATE_CONFLICT] = 409,   [TIDEGATE_TOO_LARGE] = 413,   [TIDEGATE_BUSY] = 429,
        [TIDEGATE_BAD_CONFIG] = 422,
    };

    return (size_t)code < sizeof statuses / sizeof *statuses ? statuses[code] : 500;
}

static const struct op *find_op(const char *name, struct tidegate_error *error)
{
    struct spelling spelling = {.typed = name};

    for (size_t index = 0; index < OP_COUNT; index++)
        if (!strcmp(ops[index].name, name))
            return &ops[index];
    for (size_t index = 0; index < OP_COUNT; index++)
        spelling_consider(&spelling, ops[index].name);
    fields_fault(error, "unknown op \"%.80s\"; the nearest known one is %s", name,
                 spelling.nearest);
    return NULL;
}

static int handle(struct dispatcher *dispatcher, const char *given_op, const struct json *root,
                  struct tidegate_error *error)
{
    struct request request = {
        .dispatcher = dispatcher,
        .library = dispatcher->library,
        .out = dispatcher->out,
        .error = error,
    };

    fields_begin(&request.fields, root, "a request", error);
    const char *own_op = field_text(&request.fields, "op", given_op ? OPTIONAL : REQUIRED);
    if (given_op && own_op && strcmp(given_op, own_op) != 0)
        fields_fault(error, "op is \"%.80s\" in the body but \"%.80s\" in the path", own_op,
                     given_op);
    const char *op_name = given_op ? given_op : own_op;
    const struct op *op = op_name ? find_op(op_name, error) : NULL;
    if (!op)
        return error->code;

    request.name = field_text(&request.fields, "name", op->instance);
    request.now = field_count(&request.fields, "now", OPTIONAL, TIDEGATE_NOW);
    if (dispatcher->keeps_time && request.now != TIDEGATE_NOW)
        fields_fault(error, "now is not accepted here: this host keeps the time itself");
    int result = op->handle(&request);
    tidegate_gate_close(request.gate);
    tidegate_router_close(request.router);
    return result;
}

struct response dispatch(struct dispatcher *dispatcher, const char *op, const char *bytes,
                         size_t length)
{
    const struct json *root = NULL;
    struct tidegate_error error;

    error.code = TIDEGATE_OK;
    dispatch_begin(dispatcher);
    int result = length > REQUEST_BYTES_MAX
                     ? error_set(&error, TIDEGATE_TOO_LARGE, "a request is at most %d MiB",
                                 REQUEST_BYTES_MAX >> 20)
                     : json_parse(&dispatcher->arena, bytes, length, &root, &error);
    if (!result)
        result = handle(dispatcher, op, root, &error);
    arena_reset(&dispatcher->arena);
    if (!result)
        return dispatch_end(dispatcher);
    struct response refusal =
        dispatch_refusal(dispatcher, tidegate_result_name(result), error.message);
    refusal.code = result;
    return refusal;
}
