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

/* Gives the first rule before `best` that holds, or else `best`. */
uint32_t index_find(const struct rule_index *, uint32_t best, const struct tidegate_route_call *);

#endif
