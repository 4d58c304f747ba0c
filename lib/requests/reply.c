#include "requests/reply.h"

#include "util/number.h"

#include <math.h>
#include <string.h>

static void write_string(yajl_gen out, const char *text)
{
    if (text)
        yajl_gen_string(out, (const unsigned char *)text, strlen(text));
}

static void write_number(yajl_gen out, const char *key, const char *number)
{
    write_string(out, key);
    yajl_gen_number(out, number, strlen(number));
}

void reply_null(yajl_gen out, const char *key)
{
    write_string(out, key);
    yajl_gen_null(out);
}

void reply_boolean(yajl_gen out, const char *key, bool value)
{
    write_string(out, key);
    yajl_gen_bool(out, value);
}

void reply_integer(yajl_gen out, const char *key, int64_t value)
{
    write_number(out, key, integer_format(value).text);
}

void reply_unless_none(yajl_gen out, const char *key, int64_t value)
{
    if (value == TIDEGATE_NONE)
        reply_null(out, key);
    else
        reply_integer(out, key, value);
}

void reply_text(yajl_gen out, const char *key, const char *text)
{
    write_string(out, key);
    if (text)
        write_string(out, text);
    else
        yajl_gen_null(out);
}

void reply_reading(yajl_gen out, const char *key, struct tidegate_reading reading)
{
    if (!reading.known || !isfinite(reading.value))
        reply_null(out, key);
    else
        write_number(out, key, real_format(reading.value).text);
}

void reply_object(yajl_gen out, const char *key)
{
    write_string(out, key);
    yajl_gen_map_open(out);
}

void reply_array(yajl_gen out, const char *key)
{
    write_string(out, key);
    yajl_gen_array_open(out);
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth. */
void reply_copy(yajl_gen out, const struct json *value)
{
    if (value->type == JSON_OBJECT || value->type == JSON_ARRAY) {
        (value->type == JSON_OBJECT ? reply_object : reply_array)(out, value->key);
        EACH_JSON (child, value)
            reply_copy(out, child);
        (value->type == JSON_OBJECT ? yajl_gen_map_close : yajl_gen_array_close)(out);
    } else if (value->type == JSON_NUMBER || value->type == JSON_BOOLEAN) {
        write_number(out, value->key, value->text);
    } else {
        reply_text(out, value->key, value->type == JSON_NULL ? NULL : value->text);
    }
}

const char *reply_so_far(yajl_gen out)
{
    const unsigned char *text = NULL;
    size_t length = 0;

    yajl_gen_get_buf(out, &text, &length);
    return (const char *)text;
}
