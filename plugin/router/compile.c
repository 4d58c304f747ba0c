/* From a router's settings to its table. */
#include "router/table.h"

enum {
    RULES,
    DEFAULT,
};

enum {
    EQUALS,
    PREFIX,
    AFTER,
    TO,
    REJECT,
    SPLIT,
    BY,
};

enum {
    GATE,
    ID,
};

enum {
    CACHE_LINE = 64
};

static const struct tidegate_setting text[] = {TIDEGATE_SETTING(NULL, TIDEGATE_TEXT)};
static const struct tidegate_setting weight[] = {
    TIDEGATE_SETTING(NULL, TIDEGATE_INTEGER, .at_least = "0")};

static const struct tidegate_setting after_settings[] = {
    [GATE] = TIDEGATE_SETTING("gate", TIDEGATE_TEXT, .required = true, .help = "A cut-over gate."),
    [ID] = TIDEGATE_SETTING("id", TIDEGATE_TEXT, .required = true, .help = "One of its ids."),
    {0},
};

static const struct tidegate_setting rule_settings[] = {
    [EQUALS] = TIDEGATE_SETTING("equals", TIDEGATE_MAP, .members = text,
                                .help = "Attributes, and the value that each must have."),
    [PREFIX] = TIDEGATE_SETTING("prefix", TIDEGATE_MAP, .members = text,
                                .help = "Attributes, and how each must start."),
    [AFTER] = TIDEGATE_SETTING("after", TIDEGATE_GROUP, .members = after_settings,
                               .help = "The rule applies once this cut-over has committed."),
    [TO] = TIDEGATE_SETTING("to", TIDEGATE_TEXT, .help = "The backend to send to."),
    [REJECT] = TIDEGATE_SETTING("reject", TIDEGATE_TEXT, .help = "Or the reason to reject with."),
    [SPLIT] = TIDEGATE_SETTING("split", TIDEGATE_MAP, .members = weight,
                               .help = "Or backends, and the whole-number weight of each."),
    [BY] = TIDEGATE_SETTING("by", TIDEGATE_TEXT, .help = "The attribute that is a split's key."),
    {0},
};

static const struct tidegate_setting rule_row[] = {
    TIDEGATE_SETTING(NULL, TIDEGATE_GROUP, .members = rule_settings)};

const struct tidegate_setting router_settings[] = {
    [RULES] = TIDEGATE_SETTING("rules", TIDEGATE_LIST, .members = rule_row,
                               .help = "The first whose conditions all hold wins."),
    [DEFAULT] = TIDEGATE_SETTING("default", TIDEGATE_TEXT,
                                 .help = "The backend when no rule holds. Default: reject."),
    {0},
};

struct compiler {
    struct tidegate_prepare *prepare;
    struct tidegate_router_setup *setup;
    struct routing_table *table;
    uint32_t split_count;
    struct condition *spare_conditions;
};

static int add_condition(struct compiler *compiler, struct rule *rule,
                         const struct tidegate_value *at, const char *name, const char *wanted,
                         bool is_prefix)
{
    size_t length = strlen(wanted);
    int32_t attribute = 0;
    int result = compiler->setup->attribute(compiler->setup, at, name, &attribute);

    if (result)
        return result;
    char *bytes = compiler->prepare->allocate(compiler->prepare, length + 1);
    if (!bytes)
        return TIDEGATE_NO_MEMORY;
    *stpcpy(bytes, wanted) = '\xFF';
    *rule_condition(rule, rule->condition_count++) = (struct condition){
        ends_of(bytes, length), bytes, (uint32_t)length, (uint16_t)attribute, is_prefix};
    return TIDEGATE_OK;
}

static size_t count_later_conditions(const struct tidegate_value *const *keys)
{
    size_t count = keys[EQUALS]->count + keys[PREFIX]->count + tidegate_is_written(keys[BY]);

    return count ? count - 1 : 0;
}

static int compile_conditions(struct compiler *compiler, const struct tidegate_value *const *keys,
                              struct rule *rule)
{
    int32_t milestone = TIDEGATE_NONE;
    int result = TIDEGATE_OK;

    rule->others = (uint32_t)((char *)compiler->spare_conditions - (char *)rule);
    compiler->spare_conditions += count_later_conditions(keys);
    for (int kind = EQUALS; kind <= PREFIX; kind++) {
        for (size_t index = 0; !result && index < keys[kind]->count; index++) {
            const struct tidegate_value *item = keys[kind]->items[index];
            result = add_condition(compiler, rule, item, item->name, item->text, kind == PREFIX);
        }
    }
    /* A split's key must be there, and every value that is there starts with "". */
    if (!result && tidegate_is_written(keys[BY]))
        result = add_condition(compiler, rule, keys[BY], keys[BY]->text, "", true);
    if (!result && tidegate_is_written(keys[AFTER]))
        result =
            compiler->setup->milestone(compiler->setup, keys[AFTER], keys[AFTER]->items[GATE]->text,
                                       keys[AFTER]->items[ID]->text, &milestone);
    rule->milestone = (int16_t)milestone;
    return result;
}

static int compile_split(struct compiler *compiler, const struct tidegate_value *const *keys,
                         struct split *split)
{
    struct tidegate_prepare *prepare = compiler->prepare;

    split->arms = prepare->allocate(prepare, keys[SPLIT]->count * sizeof *split->arms);
    if (!split->arms)
        return TIDEGATE_NO_MEMORY;
    for (size_t index = 0; index < keys[SPLIT]->count; index++) {
        const struct tidegate_value *item = keys[SPLIT]->items[index];
        struct arm arm = {split_seed(prepare->name, item->name), (uint64_t)item->integer};
        int result = compiler->setup->backend(compiler->setup, item, item->name, &arm.backend);

        if (result)
            return result;
        if (arm.weight)
            split->arms[split->count++] = arm;
    }
    if (!split->count)
        return prepare->refuse(prepare, keys[SPLIT], "needs a backend with a weight above 0");
    return compiler->setup->attribute(compiler->setup, keys[BY], keys[BY]->text, &split->attribute);
}

static int compile_rule(struct compiler *compiler, const struct tidegate_value *written,
                        struct rule *rule)
{
    const struct tidegate_value *const *keys = written->items;
    struct tidegate_prepare *prepare = compiler->prepare;
    struct tidegate_router_setup *setup = compiler->setup;

    if (tidegate_is_written(keys[TO]) + tidegate_is_written(keys[REJECT]) +
            tidegate_is_written(keys[SPLIT]) !=
        1)
        return prepare->refuse(prepare, written, "needs exactly one of to, reject and split");
    if (tidegate_is_written(keys[BY]) != tidegate_is_written(keys[SPLIT]))
        return prepare->refuse(prepare, keys[BY], "%s",
                               tidegate_is_written(keys[BY])
                                   ? "goes only with split"
                                   : "is required: it names the split's key");
    rule->choice = (struct tidegate_choice){
        TIDEGATE_NONE, TIDEGATE_NONE, (uint32_t)(rule - compiler->table->rules) + 1, written->line};
    int result = compile_conditions(compiler, keys, rule);
    if (result)
        return result;
    if (tidegate_is_written(keys[TO]))
        return setup->backend(setup, keys[TO], keys[TO]->text, &rule->choice.backend);
    if (tidegate_is_written(keys[REJECT]))
        return setup->rejection(setup, keys[REJECT], keys[REJECT]->text, &rule->choice.rejection);
    rule->split = ++compiler->split_count;
    return compile_split(compiler, keys, &compiler->table->splits[rule->split - 1]);
}

/* The rules, the default, and then the conditions that do not fit in a rule. */
static struct rule *allocate_rules(struct tidegate_prepare *prepare,
                                   const struct tidegate_value *written)
{
    size_t bytes = (written->count + 1) * sizeof(struct rule) + CACHE_LINE;

    for (size_t index = 0; index < written->count; index++)
        bytes += count_later_conditions(written->items[index]->items) * sizeof(struct condition);
    char *memory = prepare->allocate(prepare, bytes);
    return memory ? (void *)(memory + -(uintptr_t)memory % CACHE_LINE) : NULL;
}

static int compile_default(struct tidegate_router_setup *setup, const struct tidegate_value *key,
                           struct rule *rule)
{
    *rule = (struct rule){.milestone = TIDEGATE_NONE, .choice = {TIDEGATE_NONE, TIDEGATE_NONE}};
    if (!tidegate_is_written(key))
        return TIDEGATE_OK;
    rule->choice.line = key->line;
    return setup->backend(setup, key, key->text, &rule->choice.backend);
}

int table_compile(struct tidegate_prepare *prepare, struct tidegate_router_setup *setup)
{
    const struct tidegate_value *written = prepare->settings->items[RULES];
    const struct tidegate_value *fallback = prepare->settings->items[DEFAULT];
    struct routing_table *table = prepare->allocate(prepare, sizeof *table);
    struct rule *rules = allocate_rules(prepare, written);
    struct split *splits = prepare->allocate(prepare, written->count * sizeof *splits);
    int result = TIDEGATE_OK;

    if (!table || !rules || !splits)
        return TIDEGATE_NO_MEMORY;
    *table =
        (struct routing_table){.rules = rules, .count = (uint32_t)written->count, .splits = splits};
    struct compiler compiler = {prepare, setup, table, 0, (void *)(rules + table->count + 1)};
    for (size_t index = 0; !result && index < table->count; index++)
        result = compile_rule(&compiler, written->items[index], &rules[index]);
    if (!result)
        result = compile_default(setup, fallback, &rules[table->count]);
    if (!result)
        result = prefilter_build(prepare, rules, table->count, &table->prefilter);
    if (!result && !table->prefilter)
        result = index_build(prepare, rules, table->count, &table->index);
    if (!result)
        table_lint(prepare, table, written, fallback);
    prepare->config = table;
    return result;
}
