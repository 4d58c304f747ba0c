/* Comparing settings across a reload. */
#ifndef LIB_UTIL_VALUE_TREE_H
#define LIB_UTIL_VALUE_TREE_H

#include <string.h>
#include <tidegate/settings.h>

static inline bool value_texts_are_same(const char *first, const char *second)
{
    return first && second ? !strcmp(first, second) : first == second;
}

/* Whether they hold the same values, wherever in their files they stand. */
static inline bool value_trees_are_same(const struct tidegate_value *first,
                                        const struct tidegate_value *second)
{
    bool same = value_texts_are_same(first->name, second->name) && first->count == second->count &&
                first->integer == second->integer && first->number == second->number &&
                value_texts_are_same(first->text, second->text);

    for (size_t index = 0; same && index < first->count; index++)
        same = value_trees_are_same(first->items[index], second->items[index]);
    return same;
}

#endif
