/* <tidegate/host/requests.h>: parses a request, hands it to its op, and holds the answer. */
#include "requests/ops.h"
#include "requests/writer.h"
#include "util/caps.h"
#include "util/error.h"
#include "util/sized.h"
#include "util/spelling.h"

#include <stdlib.h>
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
    {"pace", op_pace, REQUIRED},
};

enum {
    OP_COUNT = sizeof ops / sizeof *ops
};

struct tidegate_dispatcher {
    struct tidegate *library;
    struct tidegate_dispatcher_options options;
    char *controls_refusal; /* the copy that `options` points to */
    struct arena arena;
    struct tidegate_writer *answer;
    int result;
};

struct tidegate_dispatcher *
tidegate_dispatcher_open(struct tidegate *library,
                         const struct tidegate_dispatcher_options *options,
                         struct tidegate_error *error)
{
    struct tidegate_dispatcher_options room = {.size = sizeof room};

    if (!library || (options && !sized_is_understood(options))) {
        error_format(error, TIDEGATE_BAD_REQUEST,
                     "a dispatcher needs a library, and options of a size that it knows");
        return NULL;
    }
    options = options ? sized_widen(options, &room) : &room;
    const char *refusal = options->controls_refusal;
    struct tidegate_dispatcher *dispatcher = malloc(sizeof *dispatcher);
    if (dispatcher) {
        *dispatcher = (struct tidegate_dispatcher){
            library, *options, refusal ? strdup(refusal) : NULL, .answer = tidegate_writer_open()};
        dispatcher->options.controls_refusal = dispatcher->controls_refusal;
        if (dispatcher->answer && (!refusal || dispatcher->controls_refusal))
            return dispatcher;
    }
    tidegate_dispatcher_close(dispatcher);
    (void)error_no_memory(error);
    return NULL;
}

void tidegate_dispatcher_close(struct tidegate_dispatcher *dispatcher)
{
    if (!dispatcher)
        return;
    tidegate_writer_close(dispatcher->answer);
    arena_free(&dispatcher->arena);
    free(dispatcher->controls_refusal);
    free(dispatcher);
}

static void write_error(struct tidegate_dispatcher *dispatcher, int result, const char *code,
                        const char *message)
{
    struct tidegate_writer *out = tidegate_writer_reset(dispatcher->answer);

    dispatcher->result = result;
    tidegate_write_object(out, "error");
    tidegate_write_text(out, "code", code);
    tidegate_write_text(out, "message", message);
    tidegate_write_end(out);
}

/* Makes the fault the answer, and gives it to the caller too. */
static int fail(struct tidegate_dispatcher *dispatcher, const struct tidegate_error *fault,
                struct tidegate_error *error)
{
    write_error(dispatcher, fault->code, tidegate_result_name(fault->code), fault->message);
    if (error)
        *error = *fault;
    return fault->code;
}

/* Unlike any other lack of memory, this one comes after the request has had its effect. */
static const struct tidegate_error answer_lost = {
    TIDEGATE_NO_MEMORY, "out of memory for the answer, though the request was carried out"};

void tidegate_answer_refuse(struct tidegate_dispatcher *dispatcher, const char *code,
                            const char *message)
{
    struct tidegate_error fault;

    write_error(dispatcher, TIDEGATE_HOST_FAILED, code, message);
    if (writer_check(dispatcher->answer, TIDEGATE_HOST_FAILED, &fault))
        fail(dispatcher, &fault, NULL);
}

struct tidegate_response tidegate_answer_json(struct tidegate_dispatcher *dispatcher)
{
    static const struct tidegate_error no_memory = {TIDEGATE_NO_MEMORY, "out of memory"};
    const char *text = tidegate_writer_json(dispatcher->answer);

    if (!text) {
        /* The writer's first capacity holds either of these. */
        fail(dispatcher, dispatcher->result ? &no_memory : &answer_lost, NULL);
        text = tidegate_writer_json(dispatcher->answer);
    }
    return (struct tidegate_response){dispatcher->result, text, strlen(text)};
}

int tidegate_answer_visit(const struct tidegate_dispatcher *dispatcher, const char *member,
                          const struct tidegate_visitor *visitor, void *context)
{
    struct tidegate_visitor room;

    if (!visitor || !sized_is_understood(visitor))
        return TIDEGATE_BAD_REQUEST;
    return writer_visit(dispatcher->answer, member, sized_widen(visitor, &room), context);
}

unsigned tidegate_http_status(int result)
{
    static const unsigned statuses[] = {
        [TIDEGATE_OK] = 200,         [TIDEGATE_BAD_REQUEST] = 400, [TIDEGATE_NOT_FOUND] = 404,
        [TIDEGATE_CONFLICT] = 409,   [TIDEGATE_TOO_LARGE] = 413,   [TIDEGATE_BUSY] = 429,
        [TIDEGATE_BAD_CONFIG] = 422,
    };

    return (size_t)result < sizeof statuses / sizeof *statuses ? statuses[result] : 500;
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

static int handle(struct tidegate_dispatcher *dispatcher, const char *given_op,
                  const struct json *root, struct tidegate_error *error)
{
    struct request request = {
        .options = &dispatcher->options,
        .arena = &dispatcher->arena,
        .library = dispatcher->library,
        .out = dispatcher->answer,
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
    if (dispatcher->options.keeps_time && request.now != TIDEGATE_NOW)
        fields_fault(error, "now is not accepted here: this host keeps the time itself");
    int result = op->handle(&request);
    tidegate_gate_close(request.gate);
    tidegate_router_close(request.router);
    return result;
}

int tidegate_dispatch_json(struct tidegate_dispatcher *dispatcher, const char *op, const char *json,
                           size_t length, struct tidegate_error *error)
{
    const struct json *root = NULL;
    struct tidegate_error fault;

    fault.code = TIDEGATE_OK;
    dispatcher->arena.bytes_max = REQUEST_MEMORY_MAX;
    int result = length > TIDEGATE_REQUEST_BYTES_MAX
                     ? error_set(&fault, TIDEGATE_TOO_LARGE, "a request is at most %d MiB",
                                 TIDEGATE_REQUEST_BYTES_MAX >> 20)
                     : json_parse(&dispatcher->arena, length ? json : "", length, &root, &fault);
    tidegate_writer_reset(dispatcher->answer);
    if (!result)
        result = handle(dispatcher, op, root, &fault);
    if (result && dispatcher->arena.has_hit_limit)
        result = error_set(&fault, TIDEGATE_TOO_LARGE,
                           "a request may take at most %d MiB of memory once it is parsed",
                           REQUEST_MEMORY_MAX >> 20);
    arena_reset(&dispatcher->arena);
    if (result)
        return fail(dispatcher, &fault, error);
    dispatcher->result = TIDEGATE_OK;
    result = writer_check(dispatcher->answer, TIDEGATE_HOST_FAILED, &fault);
    if (!result)
        return TIDEGATE_OK;
    return fail(dispatcher, result == TIDEGATE_NO_MEMORY ? &answer_lost : &fault, error);
}

/* Values go through JSON, so that both forms of a request meet the same checks and limits. */
int tidegate_dispatch_values(struct tidegate_dispatcher *dispatcher, const char *op,
                             struct tidegate_writer *request, struct tidegate_error *error)
{
    const char *json = request ? tidegate_writer_json(request) : "{}";
    struct tidegate_error fault;

    if (json)
        return tidegate_dispatch_json(dispatcher, op, json, strlen(json), error);
    (void)writer_check(request, TIDEGATE_BAD_REQUEST, &fault);
    return fail(dispatcher, &fault, error);
}
