/* A router's rules, compiled. */
#ifndef PLUGIN_ROUTER_TABLE_H
#define PLUGIN_ROUTER_TABLE_H

#include "router/index.h"
#include "router/split.h"

struct routing_table {
    struct rule_index index;
    struct split *splits;
    struct tidegate_choice otherwise;
};

extern const struct tidegate_setting router_settings[];

/* Leaves the table in `config`. */
int table_compile(struct tidegate_prepare *, struct tidegate_router_setup *);

/* Warns of each rule that no request can reach. `fallback` is the key `default`. */
void table_lint(struct tidegate_prepare *, const struct routing_table *,
                const struct tidegate_value *rules, const struct tidegate_value *fallback);

#endif
