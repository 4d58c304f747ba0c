/* Builds the tree from Jansson's parse of the masked text, and puts back what was masked. */
#include "requests/json_tree.h"

#include "requests/json_library.h"
#include "util/error.h"

#include <string.h>

struct builder {
    struct arena *arena;
    bool is_out_of_memory;
    const char *next_number;
    struct json *open_leaf; /* the last object or array that opened, until any ends */
    const struct json *last_leaf;
    size_t depth;
    struct json *unfilled[JSON_DEPTH_MAX + 1]; /* the next value's node, at each depth */
};

/* One block for all, since the arena would round each node up. */
static struct json *make_siblings(struct builder *builder, size_t count)
{
    struct json *nodes = count ? arena_array(builder->arena, count, sizeof *nodes) : NULL;

    builder->is_out_of_memory |= count && !nodes;
    for (size_t index = 1; nodes && index < count; index++)
        nodes[index - 1].next = &nodes[index];
    return nodes;
}

static struct json *append(struct builder *builder, const char *key, enum json_type type,
                           const char *text)
{
    struct json *node = builder->is_out_of_memory ? NULL : builder->unfilled[builder->depth];

    if (!node)
        return NULL;
    builder->unfilled[builder->depth] = node->next;
    *node = (struct json){.type = type, .key = key, .text = text, .next = node->next};
    return node;
}

static void open_container(struct builder *builder, const char *key, enum json_type type,
                           size_t count)
{
    struct json *node = append(builder, key, type, NULL);

    builder->open_leaf = node;
    builder->depth++;
    if (node) {
        node->count = (uint32_t)count;
        node->first = builder->unfilled[builder->depth] = make_siblings(builder, count);
    }
}

static void on_object(void *builder, const char *key, size_t count)
{
    open_container(builder, key, JSON_OBJECT, count);
}

static void on_array(void *builder, const char *key, size_t count)
{
    open_container(builder, key, JSON_ARRAY, count);
}

static void on_end(void *context, bool is_object)
{
    struct builder *builder = context;

    (void)is_object;
    builder->depth--;
    if (builder->open_leaf)
        builder->last_leaf = builder->open_leaf;
    builder->open_leaf = NULL;
}

static void on_null_or_number(void *context, const char *key)
{
    struct builder *builder = context;
    const char *number = builder->next_number;

    builder->next_number += strlen(number) + 1;
    append(builder, key, *number ? JSON_NUMBER : JSON_NULL, *number ? number : "null");
}

static void on_boolean(void *builder, const char *key, bool value)
{
    append(builder, key, JSON_BOOLEAN, value ? "true" : "false");
}

static void on_repeat(void *context, const char *key, int64_t mask)
{
    struct builder *builder = context;
    const struct json *leaf = builder->last_leaf;

    (void)mask;
    if (builder->is_out_of_memory)
        return;
    open_container(builder, key, leaf->type, leaf->count);
    EACH_JSON (child, leaf) {
        if (child->type == JSON_NULL || child->type == JSON_NUMBER)
            on_null_or_number(builder, child->key);
        else
            append(builder, child->key, child->type, child->text);
    }
    on_end(builder, leaf->type == JSON_OBJECT);
}

static void on_text(void *builder, const char *key, const char *text)
{
    append(builder, key, JSON_STRING, text);
}

int json_parse(struct arena *arena, const char *bytes, size_t length, const struct json **root,
               struct tidegate_error *error)
{
    static const struct tidegate_visitor visitor = {sizeof visitor, on_object,         on_array,
                                                    on_end,         on_null_or_number, on_boolean,
                                                    on_repeat,      .text = on_text};
    struct json_mask mask;
    int result = json_mask(&mask, arena, bytes, length, error);
    struct builder builder = {.arena = arena, .next_number = mask.numbers};
    struct json *first = builder.unfilled[0] = make_siblings(&builder, 1);

    if (!result)
        result = json_library_parse(&mask, arena, &visitor, &builder, error);
    if (!result && builder.is_out_of_memory)
        result = error_no_memory(error);
    *root = result ? NULL : first;
    return result;
}

const struct json *json_member(const struct json *object, const char *key)
{
    EACH_JSON (child, object)
        if (child->key && *child->key == *key && !strcmp(child->key, key))
            return child;
    return NULL;
}
