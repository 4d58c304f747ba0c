#include "router/index.h"

#include <stdlib.h>

enum {
    /* Trying this many in turn is quicker than hashing again. */
    FEW_PREFIXES = 2,
    DEPTH_MAX = 32,
};

static uint64_t hash_fold(uint64_t first, uint64_t second)
{
    __extension__ unsigned __int128 product =
        (unsigned __int128)(first ^ 0x9E3779B97F4A7C15) * (second ^ 0xD1B54A32D192ED03);

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t index_hash(uint64_t seed, const char *bytes, size_t length)
{
    seed += length;
    for (; length > 16; bytes += 16, length -= 16) {
        struct ends block = ends_of(bytes, 16);
        seed = hash_fold(block.head, block.tail ^ seed);
    }
    struct ends ends = ends_of(bytes, length);
    return hash_fold(ends.head, ends.tail ^ seed) | 1;
}

static uint64_t index_seed(uint32_t attribute, bool is_prefix)
{
    return (2 * (uint64_t)attribute + is_prefix) * 0xA24BAED4963EE407;
}

/* The node with that hash, or the empty slot where it would go. */
static struct index_node *index_slot(const struct rule_index *index, uint64_t hash)
{
    size_t slot = (hash ^ hash >> 32) >> 1 & index->slot_mask;

    while (index->nodes[slot].hash != hash && index->nodes[slot].hash)
        slot = (slot + 1) & index->slot_mask;
    return &index->nodes[slot];
}

static inline uint32_t first_holding(const struct rule_index *index, uint32_t rule, uint32_t best,
                                     const struct tidegate_route_call *call)
{
    for (; rule < best; rule = index->rules[rule].next)
        if (rule_holds(&index->rules[rule], call))
            return rule;
    return best;
}

static uint32_t search_root(const struct rule_index *index, const struct index_root *root,
                            uint32_t best, const struct tidegate_route_call *call)
{
    struct tidegate_text value = call->values[root->attribute];
    uint64_t hash = index_seed(root->attribute, root->length);
    size_t hashed = 0;

    for (size_t length = root->length ? root->length : value.length;
         value.bytes && length > hashed && length <= value.length;) {
        hash = index_hash(hash, value.bytes + hashed, length - hashed);
        const struct index_node *node = index_slot(index, hash);
        if (!node->hash)
            break;
        best = first_holding(index, node->first_rule, best, call);
        hashed = length;
        length = node->next_length;
    }
    return best;
}

uint32_t index_find(const struct rule_index *index, uint32_t best,
                    const struct tidegate_route_call *call)
{
    best = first_holding(index, index->unfiled, best, call);
    for (uint32_t root = 0; root < index->root_count && index->roots[root].lowest_rule < best;
         root++)
        best = search_root(index, &index->roots[root], best, call);
    return best;
}

struct key {
    uint64_t hash;
    uint32_t rule;
};

struct builder {
    struct rule_index *index;
    bool *is_filed; /* by rule */
};

static int compare_keys(const void *left, const void *right)
{
    const struct key *first = left;
    const struct key *second = right;

    if (first->hash != second->hash)
        return first->hash < second->hash ? -1 : 1;
    return (first->rule > second->rule) - (first->rule < second->rule);
}

static int compare_roots(const void *left, const void *right)
{
    const struct index_root *first = left;
    const struct index_root *second = right;

    return (first->lowest_rule > second->lowest_rule) - (first->lowest_rule < second->lowest_rule);
}

static const struct condition *condition_of(const struct builder *builder, struct key key)
{
    return &builder->index->rules[key.rule].first;
}

/* How many keys at the front share the first one's hash. */
static size_t run_length(const struct key *keys, size_t count)
{
    size_t length = 1;

    while (length < count && keys[length].hash == keys[0].hash)
        length++;
    return length;
}

static uint32_t file_keys(struct builder *builder, struct key *keys, size_t count, size_t hashed,
                          int depth);

/* `keys` share a hash, and are in the file's order. */
static void make_node(struct builder *builder, struct key *keys, size_t count, size_t hashed,
                      int depth)
{
    struct index_node *node = index_slot(builder->index, keys[0].hash);
    uint32_t *end = &node->first_rule;
    size_t longer = 0;

    /* After a collision with another branch, these rules simply stay unfiled. */
    if (node->hash)
        return;
    node->hash = keys[0].hash;
    for (size_t position = 0; position < count; position++) {
        const struct condition *condition = condition_of(builder, keys[position]);

        if (condition->is_prefix && condition->length > hashed && count > FEW_PREFIXES &&
            depth < DEPTH_MAX) {
            keys[longer++] = keys[position];
            continue;
        }
        builder->is_filed[keys[position].rule] = true;
        *end = keys[position].rule;
        end = &builder->index->rules[keys[position].rule].next;
    }
    *end = NO_RULE;
    if (longer)
        node->next_length = file_keys(builder, keys, longer, hashed, depth + 1);
}

/* Files keys that agree on their first `hashed` bytes. Returns the length that it hashed up to,
 * or 0 for whole values. */
static uint32_t file_keys(struct builder *builder, struct key *keys, size_t count, size_t hashed,
                          int depth)
{
    bool is_prefix = condition_of(builder, keys[0])->is_prefix;
    uint32_t shortest = UINT32_MAX;

    for (size_t position = 0; position < count; position++)
        if (condition_of(builder, keys[position])->length < shortest)
            shortest = condition_of(builder, keys[position])->length;
    for (size_t position = 0; position < count; position++) {
        const struct condition *condition = condition_of(builder, keys[position]);
        keys[position].hash = index_hash(keys[position].hash, condition->bytes + hashed,
                                         (is_prefix ? shortest : condition->length) - hashed);
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t start = 0, run = 0; start < count; start += run) {
        run = run_length(keys + start, count - start);
        make_node(builder, keys + start, run, shortest, depth);
    }
    return is_prefix ? shortest : 0;
}

static uint32_t *use_count(uint32_t *counts, size_t mask, const struct condition *condition)
{
    uint64_t hash = index_hash(index_seed(condition->attribute, condition->is_prefix),
                               condition->bytes, condition->length);

    return &counts[hash >> 32 & mask];
}

static void put_rarest_first(struct rule *rules, size_t count, uint32_t *counts, size_t mask)
{
    for (struct rule *rule = rules; rule < rules + count; rule++)
        for (size_t each = 0; each < rule->condition_count; each++)
            *use_count(counts, mask, rule_condition(rule, each)) += 1;
    for (struct rule *rule = rules; rule < rules + count; rule++) {
        for (size_t each = 1; each < rule->condition_count; each++) {
            struct condition other = *rule_condition(rule, each);

            if (other.length &&
                (!rule->first.length ||
                 *use_count(counts, mask, &other) < *use_count(counts, mask, &rule->first))) {
                *rule_condition(rule, each) = rule->first;
                rule->first = other;
            }
        }
    }
}

static void file_rules(struct builder *builder, struct key *keys, size_t rule_count)
{
    struct rule_index *index = builder->index;
    size_t count = 0;

    for (uint32_t rule = 0; rule < rule_count; rule++) {
        const struct condition *first = &index->rules[rule].first;
        if (first->length)
            keys[count++] = (struct key){index_seed(first->attribute, first->is_prefix), rule};
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t start = 0, run = 0; start < count; start += run) {
        struct index_root *root = &index->roots[index->root_count++];

        run = run_length(keys + start, count - start);
        root->attribute = condition_of(builder, keys[start])->attribute;
        root->lowest_rule = keys[start].rule;
        root->length = file_keys(builder, keys + start, run, 0, 0);
    }
    qsort(index->roots, index->root_count, sizeof *index->roots, compare_roots);
}

int index_build(struct tidegate_prepare *prepare, struct rule *rules, size_t count,
                struct rule_index *index)
{
    size_t slots = 4;

    /* Each node ends a key or branches, so there are fewer than two per rule. */
    while (slots < 3 * count)
        slots *= 2;
    struct builder builder = {index, prepare->allocate(prepare, count + 1)};
    uint32_t *counts = prepare->allocate(prepare, slots * sizeof *counts);
    struct key *keys = prepare->allocate(prepare, count * sizeof *keys);
    *index = (struct rule_index){
        .rules = rules,
        .roots = prepare->allocate(prepare, sizeof *index->roots * 2 * TIDEGATE_ATTRIBUTES_MAX),
        .nodes = prepare->allocate(prepare, slots * sizeof *index->nodes),
        .slot_mask = slots - 1,
    };
    if (!builder.is_filed || !counts || !keys || !index->roots || !index->nodes)
        return TIDEGATE_NO_MEMORY;
    put_rarest_first(rules, count, counts, slots - 1);
    file_rules(&builder, keys, count);

    uint32_t *end = &index->unfiled;
    for (uint32_t rule = 0; rule < count; rule++) {
        if (!builder.is_filed[rule]) {
            *end = rule;
            end = &rules[rule].next;
        }
    }
    *end = NO_RULE;
    return TIDEGATE_OK;
}
