#include "requests.h"

#include "shim.h"
#include "util/error.h"

#include <math.h>

static struct tidegate_dispatcher *dispatcher;
static struct tidegate_writer *request;

static void extend_status(void *unused, struct tidegate_writer *out)
{
    (void)unused;
    EACH_JOB_KIND (kind)
        if ((*kind)->write_status)
            (*kind)->write_status(out);
}

bool requests_start(void)
{
    const struct tidegate_dispatcher_options options = {
        .size = sizeof options, .keeps_time = true, .extend_status = extend_status};

    dispatcher = tidegate_dispatcher_open(shim.library, &options, NULL);
    request = tidegate_writer_open();
    return dispatcher && request;
}

void requests_stop(void)
{
    tidegate_dispatcher_close(dispatcher);
    tidegate_writer_close(request);
    dispatcher = NULL;
    request = NULL;
}

static struct context *after_key(struct context *context, const char *key)
{
    if (key)
        redis.ReplyWithCString(context, key);
    return context;
}

static void on_object(void *context, const char *key, size_t count)
{
    redis.ReplyWithMap(after_key(context, key), (long)count);
}

static void on_array(void *context, const char *key, size_t count)
{
    redis.ReplyWithArray(after_key(context, key), (long)count);
}

static void on_null(void *context, const char *key)
{
    redis.ReplyWithNull(after_key(context, key));
}

static void on_boolean(void *context, const char *key, bool value)
{
    redis.ReplyWithBool(after_key(context, key), value);
}

static void on_integer(void *context, const char *key, int64_t value)
{
    redis.ReplyWithLongLong(after_key(context, key), value);
}

/* A whole reading is an integer to clients. */
static void on_real(void *context, const char *key, double value)
{
    if (fabs(value) < 0x1p63 && value == (double)(int64_t)value)
        on_integer(context, key, (int64_t)value);
    else
        redis.ReplyWithDouble(after_key(context, key), value);
}

static void on_text(void *context, const char *key, const char *text)
{
    redis.ReplyWithCString(after_key(context, key), text);
}

struct tidegate_writer *requests_begin(const char *name)
{
    tidegate_write_text(tidegate_writer_reset(request), "name", name);
    return request;
}

int requests_answer(struct context *context, const char *op, const char *member,
                    struct tidegate_error *error)
{
    static const struct tidegate_visitor reply = {
        .size = sizeof reply,
        .object = on_object,
        .array = on_array,
        .null = on_null,
        .boolean = on_boolean,
        .integer = on_integer,
        .real = on_real,
        .text = on_text,
    };

    int result = tidegate_dispatch_values(dispatcher, op, request, error);
    if (!result && tidegate_answer_visit(dispatcher, member, &reply, context))
        result = error_set(error, TIDEGATE_NOT_FOUND, "the answer has no %s", member);
    return result;
}
