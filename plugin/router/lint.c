/* Finding rules that can never match. Conditions only ever ask for more, so it is enough to route
 * the barest request that meets a rule: whatever catches that one catches them all. */
#include "router/table.h"

/* A check may try every rule, so checking them all could take time in the square of their number.
 */
enum {
    CHECKED_RULES_MAX = 10000
};

struct witness {
    struct tidegate_route_call call;
    int32_t milestone; /* the only one that has been reached */
    struct tidegate_text values[TIDEGATE_ATTRIBUTES_MAX];
};

static bool reached(const struct tidegate_route_call *call, int32_t milestone)
{
    return ((const struct witness *)call)->milestone == milestone;
}

static void meet(const struct rule *rule, struct witness *witness)
{
    witness->milestone = rule->milestone;
    /* With the byte that follows it, a prefix equals no text and starts no longer prefix. */
    for (size_t index = 0; index < rule->condition_count; index++) {
        const struct condition *condition = rule_condition(rule, index);
        struct tidegate_text *value = &witness->values[condition->attribute];

        if (condition->is_prefix && condition->length >= value->length)
            *value = (struct tidegate_text){condition->bytes, condition->length + 1};
    }
    for (size_t index = 0; index < rule->condition_count; index++) {
        const struct condition *condition = rule_condition(rule, index);

        if (!condition->is_prefix)
            witness->values[condition->attribute] =
                (struct tidegate_text){condition->bytes, condition->length};
    }
}

static bool wants_an_empty_value(const struct rule *rule)
{
    for (size_t index = 0; index < rule->condition_count; index++)
        if (!rule_condition(rule, index)->is_prefix && !rule_condition(rule, index)->length)
            return true;
    return false;
}

static void check_reach(struct tidegate_prepare *prepare, const struct routing_table *table,
                        const struct rule *rule, const struct tidegate_value *at)
{
    struct witness witness = {{sizeof witness.call, NULL, witness.values, reached}};

    meet(rule, &witness);
    const struct rule *winner = table_find(table, &witness.call);
    if (wants_an_empty_value(rule))
        prepare->warn(prepare, at, "can never match: an empty attribute is an absent one");
    else if (!rule_holds(rule, &witness.call))
        prepare->warn(prepare, at, "can never match: its equals and prefix contradict each other");
    else if (winner != rule)
        prepare->warn(prepare, at, "can never match: the rule on line %u takes all its requests",
                      winner->choice.line);
}

void table_lint(struct tidegate_prepare *prepare, const struct routing_table *table,
                const struct tidegate_value *rules, const struct tidegate_value *fallback)
{
    for (size_t index = 0; index < table->count && index < CHECKED_RULES_MAX; index++)
        check_reach(prepare, table, &table->rules[index], rules->items[index]);
    if (tidegate_is_written(fallback))
        check_reach(prepare, table, &table->rules[table->count], fallback);
}
