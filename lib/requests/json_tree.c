#include "requests/json_tree.h"

#include "util/error.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>
#include <yajl/yajl_parse.h>

struct open_container {
    struct json *container;
    struct json **end;
};

struct tree_builder {
    struct arena *arena;
    struct tidegate_error *error;
    int result;
    const char *key;
    size_t values;
    size_t depth;
    struct open_container open[JSON_DEPTH_MAX + 1];
};

/* yajl's callbacks return 0 to stop the parse. */
#define stop(builder, code, ...)                                                                   \
    ((builder)->result = error_set((builder)->error, code, __VA_ARGS__), 0)

static struct json *append(struct tree_builder *builder, enum json_type type, const char *text)
{
    struct open_container *parent = &builder->open[builder->depth];

    if (++builder->values > JSON_VALUES_MAX) {
        (void)stop(builder, TIDEGATE_TOO_LARGE, "more than %d JSON values", JSON_VALUES_MAX);
        return NULL;
    }
    struct json *node = arena_allocate(builder->arena, sizeof *node);
    if (!node) {
        builder->result = error_no_memory(builder->error);
        return NULL;
    }
    *node = (struct json){.type = type, .key = builder->key, .text = text};
    builder->key = NULL;
    parent->container->count++;
    *parent->end = node;
    parent->end = &node->next;
    return node;
}

static const char *keep(struct tree_builder *builder, const void *bytes, size_t length)
{
    if (!text_is_valid(bytes, length)) {
        (void)stop(builder, TIDEGATE_BAD_REQUEST, "a string holds a NUL or is not UTF-8");
        return NULL;
    }
    const char *copy = arena_copy_bytes(builder->arena, bytes, length);
    if (!copy)
        builder->result = error_no_memory(builder->error);
    return copy;
}

static int on_null(void *builder)
{
    return append(builder, JSON_NULL, "null") != NULL;
}

static int on_boolean(void *builder, int value)
{
    return append(builder, JSON_BOOLEAN, value ? "true" : "false") != NULL;
}

static int on_number(void *builder, const char *bytes, size_t length)
{
    const char *text = keep(builder, bytes, length);
    return text && append(builder, JSON_NUMBER, text);
}

static int on_string(void *builder, const unsigned char *bytes, size_t length)
{
    const char *text = keep(builder, bytes, length);
    return text && append(builder, JSON_STRING, text);
}

static int on_key(void *context, const unsigned char *bytes, size_t length)
{
    struct tree_builder *builder = context;

    builder->key = keep(builder, bytes, length);
    return builder->key != NULL;
}

static int open_container(struct tree_builder *builder, enum json_type type)
{
    if (builder->depth == JSON_DEPTH_MAX)
        return stop(builder, TIDEGATE_BAD_REQUEST, "JSON nests more than %d deep", JSON_DEPTH_MAX);
    struct json *node = append(builder, type, NULL);
    if (node)
        builder->open[++builder->depth] = (struct open_container){node, &node->first};
    return node != NULL;
}

static int on_object(void *builder)
{
    return open_container(builder, JSON_OBJECT);
}

static int on_array(void *builder)
{
    return open_container(builder, JSON_ARRAY);
}

static int on_close(void *context)
{
    struct tree_builder *builder = context;

    builder->depth--;
    return 1;
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_close,
    .yajl_start_array = on_array,
    .yajl_end_array = on_close,
};

static bool is_blank(const char *bytes, size_t length)
{
    while (length && isspace((unsigned char)bytes[length - 1]))
        length--;
    return !length;
}

int json_parse(struct arena *arena, const char *bytes, size_t length, const struct json **root,
               struct tidegate_error *error)
{
    struct json holder = {0};
    struct tree_builder builder = {
        .arena = arena, .error = error, .open = {{&holder, &holder.first}}};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &builder);
    size_t bom = text_bom_length(bytes, length);

    /* `keep` is stricter, so yajl need not look too. */
    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_status status = yajl_parse(parser, (const unsigned char *)bytes + bom, length - bom);
    size_t stopped_at = bom + yajl_get_bytes_consumed(parser);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser);
    if (status == yajl_status_error && is_blank(bytes + bom, length - bom)) {
        builder.result = error_set(error, TIDEGATE_BAD_REQUEST, "not JSON: it is empty");
    } else if (status == yajl_status_error) {
        char *cause = (char *)yajl_get_error(parser, 0, NULL, 0);
        builder.result = error_set(error, TIDEGATE_BAD_REQUEST, "not JSON at byte %zu: %.*s",
                                   stopped_at, (int)strcspn(cause, "\n"), cause);
        yajl_free_error(parser, (unsigned char *)cause);
    }
    yajl_free(parser);
    *root = holder.first;
    return builder.result;
}

const struct json *json_member(const struct json *object, const char *key)
{
    EACH_JSON (child, object)
        if (child->key && *child->key == *key && !strcmp(child->key, key))
            return child;
    return NULL;
}
