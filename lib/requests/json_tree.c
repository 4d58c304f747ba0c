/* Jansson parses, between two steps of ours.
 *
 * First a copy of the text is screened. That counts values and depth, so that an oversized text is
 * refused before Jansson allocates for it. It also sets each number aside and masks it with a 0,
 * because Jansson would round 9007199254740993.0, refuse 1e999 and consult the host's locale.
 * Masking keeps every byte's position, and never turns bad JSON into good.
 *
 * Afterwards Jansson's values are copied into the tree, and the numbers are put back in order. */
#include "requests/json_tree.h"

#include "requests/json_library.h"
#include "util/error.h"
#include "util/text.h"

#include <string.h>

#define DIGITS "0123456789"
/* No JSON has this outside a string. */
#define INVALID '?'

size_t json_number_length(const char *text)
{
    const char *at = text + (*text == '-');
    size_t digits = *at == '0' ? 1 : strspn(at, DIGITS);

    at += digits;
    if (digits && *at == '.') {
        digits = strspn(++at, DIGITS);
        at += digits;
    }
    if (digits && (*at == 'e' || *at == 'E')) {
        at += 1 + (at[1] == '-' || at[1] == '+');
        digits = strspn(at, DIGITS);
        at += digits;
    }
    return digits && !(*at && strchr(DIGITS ".eE+-", *at)) ? (size_t)(at - text) : 0;
}

/* These two return the last byte of what starts at `at`. */
static char *skip_string(char *at, const char *end)
{
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < end;
    return at;
}

static char *mask_number(char *at, char **numbers)
{
    size_t length = json_number_length(at);

    if (!length) {
        *at = INVALID;
        return at + strspn(at + 1, DIGITS ".eE+-");
    }
    *numbers = (char *)mempcpy(*numbers, at, length) + 1;
    memset(at, ' ', length);
    *at = '0';
    return at + length - 1;
}

/* `text` ends with a NUL. `numbers` is as long and zeroed, and gets them with a NUL after each. */
static int screen(char *text, size_t length, char *numbers, struct tidegate_error *error)
{
    const char *end = text + length;
    long values = 0;
    long depth = 0;

    for (char *at = text; at < end; at++) {
        if (*at == '"') {
            at = skip_string(at, end);
            values++;
        } else if (*at == '-' || is_digit(*at)) {
            at = mask_number(at, &numbers);
            values++;
        } else if (*at == '{' || *at == '[') {
            depth++;
            values++;
        } else if (*at == '}' || *at == ']') {
            depth--;
        } else if (*at == ':') {
            values--; /* the string before it was a key */
        } else if (*at == 't' || *at == 'f' || *at == 'n') {
            values++; /* true, false and null have one of these each */
        } else if ((signed char)*at <= 0) {
            *at = INVALID; /* Jansson would blame a string, or pass over a NUL */
        }
        if (depth > JSON_DEPTH_MAX)
            return error_set(error, TIDEGATE_BAD_REQUEST, "JSON nests more than %d deep",
                             JSON_DEPTH_MAX);
        if (values > JSON_VALUES_MAX)
            return error_set(error, TIDEGATE_TOO_LARGE, "more than %d JSON values",
                             JSON_VALUES_MAX);
    }
    return TIDEGATE_OK;
}

struct builder {
    struct arena *arena;
    bool is_out_of_memory;
    const char *next_number;
    size_t depth;
    struct json **ends[JSON_DEPTH_MAX + 1]; /* where the next value goes, at each depth */
};

static const char *keep(struct builder *builder, const char *text)
{
    const char *copy = arena_copy(builder->arena, text);

    builder->is_out_of_memory |= !copy;
    return copy;
}

static struct json *append(struct builder *builder, const char *key, enum json_type type,
                           const char *text)
{
    struct json *node = arena_allocate(builder->arena, sizeof *node);

    builder->is_out_of_memory |= !node;
    if (builder->is_out_of_memory)
        return NULL;
    *node = (struct json){.type = type, .key = key ? keep(builder, key) : NULL, .text = text};
    *builder->ends[builder->depth] = node;
    builder->ends[builder->depth] = &node->next;
    return node;
}

static void open_container(struct builder *builder, const char *key, enum json_type type,
                           size_t count)
{
    struct json *node = append(builder, key, type, NULL);

    builder->ends[++builder->depth] = node ? &node->first : NULL;
    if (node)
        node->count = (uint32_t)count;
}

static void on_object(void *builder, const char *key, size_t count)
{
    open_container(builder, key, JSON_OBJECT, count);
}

static void on_array(void *builder, const char *key, size_t count)
{
    open_container(builder, key, JSON_ARRAY, count);
}

static void on_end(void *builder, bool is_object)
{
    (void)is_object;
    ((struct builder *)builder)->depth--;
}

static void on_null(void *builder, const char *key)
{
    append(builder, key, JSON_NULL, "null");
}

static void on_boolean(void *builder, const char *key, bool value)
{
    append(builder, key, JSON_BOOLEAN, value ? "true" : "false");
}

static void on_masked_number(void *context, const char *key, int64_t mask)
{
    struct builder *builder = context;

    (void)mask;
    append(builder, key, JSON_NUMBER, builder->next_number);
    builder->next_number += strlen(builder->next_number) + 1;
}

static void on_text(void *builder, const char *key, const char *text)
{
    append(builder, key, JSON_STRING, keep(builder, text));
}

int json_parse(struct arena *arena, const char *bytes, size_t length, const struct json **root,
               struct tidegate_error *error)
{
    static const struct tidegate_visitor visitor = {sizeof visitor,   on_object,      on_array,
                                                    on_end,           on_null,        on_boolean,
                                                    on_masked_number, .text = on_text};
    char *masked = arena_copy_bytes(arena, bytes, length);
    char *numbers = arena_allocate(arena, length + 1);
    struct json *first = NULL;
    struct builder builder = {.arena = arena, .next_number = numbers, .ends = {&first}};

    *root = NULL;
    if (!masked || !numbers)
        return error_no_memory(error);
    memset(masked, ' ', text_bom_length(bytes, length));
    if (strspn(masked, " \t\r\n\v\f") == length)
        return error_set(error, TIDEGATE_BAD_REQUEST, "not JSON: it is empty");
    int result = screen(masked, length, numbers, error);
    if (!result)
        result = json_library_parse(masked, length, &visitor, &builder, error);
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
