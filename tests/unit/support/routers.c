#include "support/routers.h"

#include "support/test.h"
#include "util/text.h"

struct routing routing;
const char *const route_attributes[] = {"x", "y", "z", NULL};

void open_router(const char *name)
{
    static const char *const backends[] = {"b", "a", NULL};

    routing.router = tidegate_router_open(host.library, name);
    assert_non_null(routing.router);
    routing.caller = tidegate_caller_open(routing.router, route_attributes, backends);
    assert_non_null(routing.caller);
}

void start_router(const char *config)
{
    start(config);
    open_router("r");
}

int route_by_name(void **state)
{
    (void)state;
    routing.by_name = true;
    return 0;
}

int try_route_values(const struct tidegate_text *values, const struct tidegate_ticket *ticket)
{
    /* Whatever a route leaves unset then shows. */
    memset(&routing.answer, '?', sizeof routing.answer);
    routing.answer.size = sizeof routing.answer;
    if (routing.by_name)
        return tidegate_router_route(routing.router, ROUTE_ATTRIBUTES, route_attributes, values,
                                     ticket, &routing.answer, &host.error);
    if (ticket)
        return tidegate_route_ticket(routing.caller, values, ticket, &routing.answer, &host.error);
    return tidegate_route(routing.caller, values, &routing.answer);
}

struct tidegate_text value_of(const char *given)
{
    return (struct tidegate_text){given, given ? strlen(given) : 0};
}

int try_route(struct route_request request)
{
    const struct tidegate_text values[] = {value_of(request.x), value_of(request.y),
                                           value_of(request.z)};
    const struct tidegate_ticket ticket = {sizeof ticket, request.now, request.id, request.pin};

    return try_route_values(values, request.id || request.pin ? &ticket : NULL);
}

const char *answer_text(void)
{
    static char line[1024];
    const struct tidegate_route *answer = &routing.answer;

    snprintf(line, sizeof line, "%s%s%s%s%s", tidegate_routing_name(answer->routing),
             *answer->backend ? " " : "", answer->backend, *answer->reason ? " " : "",
             answer->reason);
    return line;
}

void expect_route_at(const char *expected, struct route_request request, int line)
{
    const struct tidegate_route *answer = &routing.answer;
    int result = try_route(request);

    if (result || strcmp(answer_text(), expected) != 0)
        fail_test("line %d: expected \"%s\", and got %s, \"%s\"", line, expected,
                  tidegate_result_name(result), answer_text());
    if (answer->rejection != TIDEGATE_REJECTED_BY_RULE)
        assert_string_equal(answer->reason, tidegate_rejection_name(answer->rejection));
    int32_t index = TIDEGATE_NONE;
    if (!routing.by_name && answer->rejection != TIDEGATE_REJECTED_BACKEND_REMOVED &&
        (!strcmp(answer->backend, "a") || !strcmp(answer->backend, "b")))
        index = *answer->backend == 'a';
    if (answer->routing != TIDEGATE_QUEUE || answer->backend_index != TIDEGATE_NONE)
        assert_int_equal(answer->backend_index, index);
}

static void note_release(void *file, const char *id, const char *backend,
                         enum tidegate_release release)
{
    fprintf(file, "%s %s %s;", tidegate_release_name(release), id, backend);
}

const char *set_backend(int64_t now, const char *backend, uint32_t state)
{
    struct text_stream stream;

    assert_true(text_stream_open(&stream));
    host.error = (struct tidegate_error){0};
    if (backend)
        tidegate_router_set_backend(routing.router, now, backend, state, note_release, stream.file,
                                    &host.error);
    else
        tidegate_router_sweep(routing.router, now, note_release, stream.file, &host.error);
    return keep(text_stream_finish(&stream));
}

const char *sweep(int64_t now)
{
    return set_backend(now, NULL, 0);
}

bool unpin(const char *pin)
{
    bool was_pinned = false;

    assert_int_equal(tidegate_router_unpin(routing.router, pin, &was_pinned, NULL), TIDEGATE_OK);
    return was_pinned;
}

static void note_status(void *context, const struct tidegate_backend_status *status)
{
    struct tidegate_backend_status *wanted = context;

    if (!strcmp(status->name, wanted->name))
        *wanted = *status;
}

struct tidegate_backend_status backend_status(const char *name)
{
    struct tidegate_backend_status status = {0};

    snprintf(status.name, sizeof status.name, "%s", name);
    assert_int_equal(tidegate_router_each_backend(routing.router, note_status, &status, NULL),
                     TIDEGATE_OK);
    return status;
}

void install_router_puppet(const struct tidegate_router_calls *calls)
{
    static struct tidegate_hook hook = {sizeof hook, TIDEGATE_ROUTER_HOOK};

    hook.calls = calls;
    puppet.hooks[1] = &hook;
    install_puppet();
}

int try_close_backend(const char *backend)
{
    return tidegate_router_close_backend(routing.router, 0, backend, &host.error);
}
