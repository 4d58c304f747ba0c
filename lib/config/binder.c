#include "config/binder.h"

#include "config/declarations.h"
#include "config/scalar.h"
#include "util/error.h"
#include "util/spelling.h"

#include <string.h>

static int bind_value(struct binder *binder, struct bound_value *bound, const struct node *node,
                      const struct tidegate_setting *setting);

static const struct bound_value *bound_of(const struct tidegate_value *value)
{
    return (const struct bound_value *)value;
}

static void locate(const char *file, const struct bound_value *at, struct tidegate_error *message)
{
    const char *separator = ": ";

    for (const struct bound_value *step = at; step->parent; step = step->parent) {
        if (step->value.name)
            error_prefix(message, "%s%s", step->value.name, separator);
        else
            error_prefix(message, "[%zu]%s", step->position, separator);
        separator = step->value.name ? "." : "";
    }
    error_prefix(message, "%s:%u: ", file, at->value.line);
}

void bind_locate(struct binder *binder, const struct tidegate_value *at)
{
    locate(binder->file, bound_of(at), binder->error);
}

void bind_remark(struct binder *binder, enum remark_kind kind, const struct tidegate_value *at,
                 const char *format, ...)
{
    struct tidegate_error message;
    va_list arguments;

    va_start(arguments, format);
    error_format_list(&message, TIDEGATE_OK, format, arguments);
    va_end(arguments);
    locate(binder->file, bound_of(at), &message);

    struct remark *remark = arena_allocate(binder->arena, sizeof *remark);
    char *text = arena_copy(binder->arena, message.message);
    if (!remark || !text) {
        binder->lost_a_remark = true;
        return;
    }
    *remark = (struct remark){.kind = kind, .text = text};
    *binder->remarks_end = remark;
    binder->remarks_end = &remark->next;
}

static struct bound_value child_of(const struct tidegate_value *parent, const char *name,
                                   const struct node *node)
{
    struct bound_value child = {.parent = bound_of(parent)};

    child.value.size = sizeof child.value;
    child.value.name = name;
    child.value.origin = node ? TIDEGATE_WRITTEN : TIDEGATE_UNSET;
    child.value.line = node ? node->line : parent->line;
    return child;
}

struct tidegate_value *bind_place(struct binder *binder, const struct tidegate_value *parent,
                                  const struct node *node)
{
    struct bound_value *place = arena_allocate(binder->arena, sizeof *place);
    const char *name = node->name ? arena_copy(binder->arena, node->name) : NULL;

    if (!place || (node->name && !name))
        return NULL;
    *place = child_of(parent, name, node);
    place->value.type = TIDEGATE_GROUP;
    return &place->value;
}

static bool is_known(const struct known_keys *known, const char *name)
{
    for (size_t table = 0; table < known->table_count; table++)
        if (setting_find(known->tables[table], name))
            return true;
    return false;
}

static int refuse_or_skip(struct binder *binder, const struct tidegate_value *place,
                          const struct node *unknown, const struct known_keys *known)
{
    struct bound_value at = child_of(place, unknown->name, unknown);
    struct spelling spelling = {.typed = unknown->name};

    for (size_t table = 0; table < known->table_count; table++)
        EACH_ROW (struct tidegate_setting, row, known->tables[table])
            spelling_consider(&spelling, row->name);

    if (spelling_is_near_miss(&spelling))
        return bind_refuse(binder, &at.value, "unknown key; did you mean %s?", spelling.nearest);
    if (unknown->kind == NODE_GROUP && known->skipped_as) {
        bind_remark(binder, REMARK_NOTE, &at.value, "skipped as %s", known->skipped_as);
        return TIDEGATE_OK;
    }
    if (!spelling.nearest)
        return bind_refuse(binder, &at.value, "unknown key; this group takes none");
    return bind_refuse(binder, &at.value, "unknown key; the nearest known one is %s",
                       spelling.nearest);
}

int bind_refuse_unknown(struct binder *binder, const struct tidegate_value *place,
                        const struct node *node, const struct known_keys *known)
{
    int result = TIDEGATE_OK;

    for (size_t index = 0; !result && node && index < node->count; index++)
        if (!is_known(known, node->children[index].name))
            result = refuse_or_skip(binder, place, &node->children[index], known);
    return result;
}

/* Returns the items to fill in, or NULL if memory ran out. */
static struct bound_value *add_items(struct binder *binder, struct tidegate_value *value,
                                     size_t count)
{
    struct bound_value *items = arena_array(binder->arena, count, sizeof *items);
    const struct tidegate_value **pointers = arena_array(binder->arena, count, sizeof(void *));

    if (!items || !pointers)
        return NULL;
    for (size_t index = 0; index < count; index++)
        pointers[index] = &items[index].value;
    value->items = pointers;
    value->count = count;
    return items;
}

static int bind_rows(struct binder *binder, struct tidegate_value *group, const struct node *node,
                     const struct tidegate_setting *table)
{
    size_t count = 0;

    EACH_ROW (struct tidegate_setting, row, table)
        count++;
    struct bound_value *item = add_items(binder, group, count);
    if (!item)
        return error_no_memory(binder->error);

    EACH_ROW (struct tidegate_setting, row, table) {
        const struct node *written = node_member(node, row->name);

        *item = child_of(group, row->name, written);
        item->required = row->required;
        if (node && !written && row->required)
            return bind_refuse(binder, &item->value, "is required");
        int result = bind_value(binder, item++, written, row);
        if (result)
            return result;
    }
    return TIDEGATE_OK;
}

static int bind_elements(struct binder *binder, struct tidegate_value *collection,
                         const struct node *node, const struct tidegate_setting *element)
{
    struct bound_value *items = add_items(binder, collection, node->count);
    int result = items ? TIDEGATE_OK : error_no_memory(binder->error);

    for (size_t index = 0; !result && index < node->count; index++) {
        const struct node *child = &node->children[index];
        const char *name = child->name ? arena_copy(binder->arena, child->name) : NULL;

        if (child->name && !name)
            return error_no_memory(binder->error);
        items[index] = child_of(collection, name, child);
        items[index].position = index;
        result = bind_value(binder, &items[index], child, element);
    }
    return result;
}

static int bind_scalar(struct binder *binder, struct tidegate_value *value, const struct node *node,
                       const struct tidegate_setting *setting)
{
    if (!node) {
        if (!setting->preset)
            return TIDEGATE_OK;
        value->origin = TIDEGATE_DEFAULTED;
        return scalar_read_declared(setting, setting->preset, value, binder->error);
    }
    if (scalar_read(setting, node, value, binder->error)) {
        bind_locate(binder, value);
        return TIDEGATE_BAD_CONFIG;
    }
    if (!value->text)
        return TIDEGATE_OK;
    value->text = arena_copy(binder->arena, value->text);
    return value->text ? TIDEGATE_OK : error_no_memory(binder->error);
}

static int bind_value(struct binder *binder, struct bound_value *bound, const struct node *node,
                      const struct tidegate_setting *setting)
{
    struct tidegate_value *value = &bound->value;

    value->type = setting->type;
    if (setting->type < TIDEGATE_GROUP)
        return bind_scalar(binder, value, node, setting);
    if (node && node->kind != (setting->type == TIDEGATE_LIST ? NODE_LIST : NODE_GROUP)) {
        (void)scalar_refuse_type(setting, node, binder->error);
        bind_locate(binder, value);
        return TIDEGATE_BAD_CONFIG;
    }
    if (setting->type != TIDEGATE_GROUP)
        return node ? bind_elements(binder, value, node, setting->members) : TIDEGATE_OK;

    struct known_keys known = {.tables = &setting->members, .table_count = 1};
    int result = bind_refuse_unknown(binder, value, node, &known);
    return result ? result : bind_rows(binder, value, node, setting->members);
}

int bind_table(struct binder *binder, const struct tidegate_value *place, const struct node *node,
               const struct tidegate_setting *table, const struct tidegate_value **bound)
{
    struct bound_value *group = arena_allocate(binder->arena, sizeof *group);

    if (!group)
        return error_no_memory(binder->error);
    *group = *bound_of(place);
    *bound = &group->value;
    return bind_rows(binder, &group->value, node, table);
}
