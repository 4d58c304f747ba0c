/* Finding the first rule that holds, without trying them all.
 *
 * Each rule is filed under its rarest condition, by a hash of that text. Prefixes form a tree of
 * hashes: a node says how many bytes to hash next. The index only offers candidates, and each is
 * then checked in full, so a collision costs time and never changes an answer. */
#ifndef PLUGIN_ROUTER_INDEX_H
#define PLUGIN_ROUTER_INDEX_H

#include "router/rule.h"

struct index_node {
    uint64_t hash;        /* 0 in an empty slot */
    uint32_t first_rule;  /* of a list in the file's order */
    uint32_t next_length; /* 0 if no longer prefix is filed below */
};

struct index_root {
    uint32_t attribute;
    uint32_t length; /* of the shortest prefix; 0 where whole values are filed */
    uint32_t lowest_rule;
};

struct rule_index {
    struct rule *rules;
    uint32_t unfiled; /* a list that every request is tried against */
    uint32_t root_count;
    struct index_root *roots; /* by `lowest_rule` */
    struct index_node *nodes;
    size_t slot_mask;
};

/* Reorders each rule's conditions, and links the rules into lists. */
int index_build(struct tidegate_prepare *, struct rule *rules, size_t count, struct rule_index *);

static inline uint64_t hash_fold(uint64_t first, uint64_t second)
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

static inline uint64_t index_seed(uint32_t attribute, bool is_prefix)
{
    return (2 * (uint64_t)attribute + is_prefix) * 0xA24BAED4963EE407;
}

/* The node with that hash, or the empty slot where it would go. */
static inline struct index_node *index_slot(const struct rule_index *index, uint64_t hash)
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

/* Gives `best`, or an earlier rule that holds. */
uint32_t index_search(const struct rule_index *, uint32_t best, const struct tidegate_route_call *);

/* Gives NO_RULE if none holds. */
static inline uint32_t index_find(const struct rule_index *index,
                                  const struct tidegate_route_call *call)
{
    uint32_t best = first_holding(index, index->unfiled, NO_RULE, call);

    return index->root_count ? index_search(index, best, call) : best;
}

#endif
