/* A router's rules, compiled. */
#ifndef PLUGIN_ROUTER_TABLE_H
#define PLUGIN_ROUTER_TABLE_H

#include "router/index.h"
#include "router/prefilter.h"
#include "router/split.h"

struct routing_table {
    struct rule *rules; /* the file's, and then the default as a rule with no conditions */
    uint32_t count;     /* of the file's */
    const struct prefilter *prefilter; /* NULL where the index serves instead */
    struct rule_index index;
    struct split *splits;
};

static inline const struct rule *table_find(const struct routing_table *table,
                                            const struct tidegate_route_call *call)
{
    return table->prefilter ? prefilter_find(table->prefilter, table->rules, call)
                            : &table->rules[index_find(&table->index, table->count, call)];
}

extern const struct tidegate_setting router_settings[];

/* Leaves the table in `config`. */
int table_compile(struct tidegate_prepare *, struct tidegate_router_setup *);

/* Warns of each rule that no request can reach. `fallback` is the key `default`. */
void table_lint(struct tidegate_prepare *, const struct routing_table *,
                const struct tidegate_value *rules, const struct tidegate_value *fallback);

#endif
