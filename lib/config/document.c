#include "config/document.h"

#include "config/guard.h"
#include "util/error.h"
#include "util/text.h"

#include <libconfig.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    QUOTED_LINE_MAX = 120
};

struct source {
    struct arena *arena;
    const char *file;
    const char *bytes;
    const char *end;
    struct tidegate_error *error;
};

static int convert(const struct source *source, const config_setting_t *setting, struct node *node);

static bool is_chunk(const config_setting_t *setting)
{
    const char *name = config_setting_name(setting);
    return name && *name == GUARD_CHUNK_MARK;
}

static size_t count_children(const config_setting_t *setting)
{
    size_t count = 0;

    for (int index = 0; index < config_setting_length(setting); index++) {
        const config_setting_t *child = config_setting_get_elem(setting, (unsigned)index);
        count += is_chunk(child) ? (size_t)config_setting_length(child) : 1;
    }
    return count;
}

static int append_children(const struct source *source, const config_setting_t *setting,
                           struct node *node)
{
    int result = TIDEGATE_OK;

    for (int index = 0; !result && index < config_setting_length(setting); index++) {
        const config_setting_t *child = config_setting_get_elem(setting, (unsigned)index);
        result = is_chunk(child) ? append_children(source, child, node)
                                 : convert(source, child, &node->children[node->count++]);
    }
    return result;
}

static int by_name_then_line(const void *left, const void *right)
{
    const struct node *first = left;
    const struct node *second = right;
    int order = strcmp(first->name, second->name);

    return order ? order : (first->line > second->line) - (first->line < second->line);
}

/* libconfig finds a repeated key only within one chunk. */
static int refuse_repeats(const struct source *source, const struct node *group)
{
    struct node *sorted = arena_array(source->arena, group->count, sizeof *sorted);

    if (!sorted)
        return error_no_memory(source->error);
    memcpy(sorted, group->children, group->count * sizeof *sorted);
    qsort(sorted, group->count, sizeof *sorted, by_name_then_line);
    for (size_t index = 1; index < group->count; index++)
        if (!strcmp(sorted[index - 1].name, sorted[index].name))
            return error_set(source->error, TIDEGATE_BAD_CONFIG,
                             "%s:%u: duplicate setting name: %s", source->file, sorted[index].line,
                             sorted[index].name);
    return TIDEGATE_OK;
}

static int convert_children(const struct source *source, const config_setting_t *setting,
                            struct node *node)
{
    size_t count = count_children(setting);
    bool chunked = count != (size_t)config_setting_length(setting) ||
                   (count && is_chunk(config_setting_get_elem(setting, (unsigned)count - 1)));

    node->kind = config_setting_is_group(setting) ? NODE_GROUP : NODE_LIST;
    node->children = arena_array(source->arena, count, sizeof *node->children);
    if (!node->children)
        return error_no_memory(source->error);
    int result = append_children(source, setting, node);
    return !result && chunked ? refuse_repeats(source, node) : result;
}

static int convert(const struct source *source, const config_setting_t *setting, struct node *node)
{
    const char *name = config_setting_name(setting);

    *node = (struct node){.line = MAX(config_setting_source_line(setting), 1)};
    if (name) {
        node->name = arena_copy(source->arena, name);
        if (!node->name)
            return error_no_memory(source->error);
    }
    switch (config_setting_type(setting)) {
    case CONFIG_TYPE_BOOL:
        node->kind = NODE_BOOLEAN;
        node->text = config_setting_get_bool(setting) ? "true" : "false";
        break;
    case CONFIG_TYPE_INT: {
        const char *token = source->bytes + config_setting_get_int(setting);
        node->kind = NODE_BARE;
        node->text = arena_copy_bytes(source->arena, token, guard_token_length(token, source->end));
        break;
    }
    case CONFIG_TYPE_STRING:
        node->kind = NODE_TEXT;
        node->text = arena_copy(source->arena, config_setting_get_string(setting));
        break;
    default:
        return convert_children(source, setting, node);
    }
    return node->text ? TIDEGATE_OK : error_no_memory(source->error);
}

static int refuse_syntax(const struct source *source, const config_t *config)
{
    const char *at =
        source->bytes + text_bom_length(source->bytes, (size_t)(source->end - source->bytes));
    int length = 0;

    for (int line = 1; line < config_error_line(config) && at < source->end; at++)
        line += *at == '\n' || (*at == '\r' && (at + 1 == source->end || at[1] != '\n'));
    while (at < source->end && (*at == ' ' || *at == '\t'))
        at++;
    while (length < MIN(source->end - at, QUOTED_LINE_MAX) && !strchr("\r\n", at[length]))
        length++;
    return error_set(source->error, TIDEGATE_BAD_CONFIG, "%s:%d: %s%s%.*s", source->file,
                     config_error_line(config), config_error_text(config), length ? ": " : "",
                     length, at);
}

int document_parse(struct arena *arena, const char *file, const char *bytes, size_t length,
                   struct node *root, struct tidegate_error *error)
{
    struct source source = {arena, file, bytes, bytes + length, error};
    char *guarded = NULL;
    config_t config;

    int result = guard_rewrite(file, bytes, length, &guarded, error);
    if (result)
        return result;

    /* Every parse resets the thread's locale. */
    locale_t hosts = uselocale((locale_t)0);
    config_init(&config);
    bool parsed = config_read_string(&config, guarded);
    uselocale(hosts);

    result = parsed ? convert(&source, config_root_setting(&config), root)
                    : refuse_syntax(&source, &config);
    config_destroy(&config);
    free(guarded);
    return result;
}

const struct node *node_member(const struct node *group, const char *name)
{
    for (size_t index = 0; group && index < group->count; index++)
        if (!strcmp(group->children[index].name, name))
            return &group->children[index];
    return NULL;
}
