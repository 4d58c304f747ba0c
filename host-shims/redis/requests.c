#include "requests.h"

#include "failover.h"
#include "requests/dispatcher.h"
#include "requests/reply.h"
#include "shim.h"
#include "util/error.h"
#include "util/number.h"

#include <stdio.h>
#include <string.h>

static struct dispatcher dispatcher;

static void add_failover(void *unused, yajl_gen out)
{
    const struct failover *failover = failover_latest();

    (void)unused;
    if (failover->state == FAILOVER_NONE) {
        reply_null(out, "failover");
        return;
    }
    reply_object(out, "failover");
    reply_text(out, "id", failover->id);
    reply_text(out, "state", failover_state_name());
    reply_text(out, "host", failover->target.host);
    reply_integer(out, "port", failover->target.port);
    reply_unless_none(out, "lag", failover->lag);
    reply_text(out, "why", failover->why);
    yajl_gen_map_close(out);
}

bool requests_start(void)
{
    dispatcher = (struct dispatcher){
        .library = shim.library, .keeps_time = true, .hooks.extend_status = add_failover};
    return dispatcher_start(&dispatcher);
}

void requests_stop(void)
{
    dispatcher_stop(&dispatcher);
    dispatcher = (struct dispatcher){0};
}

static void reply_number(struct context *context, const char *text)
{
    int64_t integer = 0;
    double real = 0;

    if (integer_parse(text, &integer) == NUMBER_OK)
        redis.ReplyWithLongLong(context, integer);
    else if (real_parse(text, &real) == NUMBER_OK)
        redis.ReplyWithDouble(context, real);
    else
        redis.ReplyWithNull(context);
}

static void reply_tree(struct context *context, const struct json *value)
{
    switch (value->type) {
    case JSON_NULL:
        redis.ReplyWithNull(context);
        return;
    case JSON_BOOLEAN:
        redis.ReplyWithBool(context, *value->text == 't');
        return;
    case JSON_NUMBER:
        reply_number(context, value->text);
        return;
    case JSON_STRING:
        redis.ReplyWithCString(context, value->text);
        return;
    case JSON_OBJECT:
        redis.ReplyWithMap(context, value->count);
        break;
    case JSON_ARRAY:
        redis.ReplyWithArray(context, value->count);
        break;
    }
    EACH_JSON (child, value) {
        if (value->type == JSON_OBJECT)
            redis.ReplyWithCString(context, child->key);
        reply_tree(context, child);
    }
}

static int ask(struct arena *arena, const char *op, const char *name, const struct json **answer,
               struct tidegate_error *error)
{
    char request[64] = "{}";

    if (name)
        snprintf(request, sizeof request, "{\"name\":\"%s\"}", name);
    struct response response = dispatch(&dispatcher, op, request, strlen(request));
    int result = json_parse(arena, response.text, response.length, answer, error);
    if (result || !response.code)
        return result;
    return error_set(error, response.code, "%s",
                     json_member(json_member(*answer, "error"), "message")->text);
}

int requests_answer(struct context *context, const char *op, const char *name, const char *member,
                    struct tidegate_error *error)
{
    struct arena arena = {0};
    const struct json *answer = NULL;
    int result = ask(&arena, op, name, &answer, error);

    if (!result)
        reply_tree(context, member ? json_member(answer, member) : answer);
    arena_free(&arena);
    return result;
}
