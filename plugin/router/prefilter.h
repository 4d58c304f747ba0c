/* Finding the first rule that holds among a few, with no branch that depends on which it is: a
 * mispredicted branch costs as much as the rest of a route.
 *
 * Each attribute's length and one of its bytes rule most rules out. The first that is left is
 * then checked by a fixed number of word compares, the same for every rule. */
#ifndef PLUGIN_ROUTER_PREFILTER_H
#define PLUGIN_ROUTER_PREFILTER_H

#include "router/rule.h"

enum {
    PREFILTER_RULES_MAX = 15,
    PREFILTER_ATTRIBUTES_MAX = 16,
    PREFILTER_TEXT_MAX = 125,
    /* Absent, each length up to the longest text, and all that are longer. */
    PREFILTER_LENGTH_CLASSES = PREFILTER_TEXT_MAX + 3,
    PREFILTER_WIDTHS = 3,
};

/* Masks with a bit for each rule that may still hold, given one attribute's value. */
struct attribute_filter {
    size_t position; /* of the byte */
    uint16_t by_length[PREFILTER_LENGTH_CLASSES];
    uint16_t by_byte[256];
};

struct probe {
    uint64_t word;
    uint32_t source; /* an attribute, or SIEVE_ATTRIBUTES_MAX for padding, which reads zeros */
    uint32_t offset;
};

struct prefilter {
    size_t probe_counts[PREFILTER_WIDTHS]; /* of 8, 4 and 1 bytes, for each rule */
    const struct probe *probes[PREFILTER_RULES_MAX + 1];
    size_t filter_count;
    struct attribute_filter filters[]; /* by attribute */
};

/* Leaves NULL in `built` if the rules are too many or too long. */
int prefilter_build(struct tidegate_prepare *, const struct rule *, size_t count,
                    const struct prefilter **built);

static inline uint64_t prefilter_word(const char *bytes, size_t width)
{
    uint64_t word = 0;

    memcpy(&word, bytes, width);
    return word;
}

/* Gives 0 if they all agree. The length filter keeps these reads in bounds. */
static inline uint64_t prefilter_compare(const struct probe **next, size_t count, size_t width,
                                         const char *const *sources)
{
    uint64_t difference = 0;

    for (const struct probe *end = *next + count; *next < end; ++*next)
        difference |=
            prefilter_word(sources[(*next)->source] + (*next)->offset, width) ^ (*next)->word;
    return difference;
}

/* `rules` ends with one more than it was built from, which always holds. */
static inline const struct rule *prefilter_find(const struct prefilter *prefilter,
                                                const struct rule *rules,
                                                const struct tidegate_route_call *call)
{
    static const char zeros[sizeof(uint64_t)];
    const char *sources[PREFILTER_ATTRIBUTES_MAX + 1];
    uint32_t left = UINT32_MAX;

    sources[PREFILTER_ATTRIBUTES_MAX] = zeros;
    for (size_t attribute = 0; attribute < prefilter->filter_count; attribute++) {
        const struct attribute_filter *filter = &prefilter->filters[attribute];
        struct tidegate_text value = call->values[attribute];
        size_t length = value.length > PREFILTER_TEXT_MAX ? PREFILTER_TEXT_MAX + 1 : value.length;

        sources[attribute] = value.bytes;
        if (!value.bytes) {
            left &= filter->by_length[0];
            continue;
        }
        left &= filter->by_length[length + 1];
        if (length > filter->position)
            left &= filter->by_byte[(unsigned char)value.bytes[filter->position]];
    }
    for (;; left &= left - 1) {
        size_t found = (size_t)__builtin_ctz(left);
        const struct probe *next = prefilter->probes[found];
        uint64_t difference = prefilter_compare(&next, prefilter->probe_counts[0], 8, sources);

        difference |= prefilter_compare(&next, prefilter->probe_counts[1], 4, sources);
        difference |= prefilter_compare(&next, prefilter->probe_counts[2], 1, sources);
        if (!difference && rule_applies(&rules[found], call))
            return &rules[found];
    }
}

#endif
