/* Finding the first rule that holds among a few, with no branch that depends on which it is: a
 * wrong guess by the processor costs as much as the rest of a route.
 *
 * Each attribute's length and one of its bytes rule most rules out. The first that is left is
 * then checked by a fixed number of word compares, the same for every rule. */
#ifndef PLUGIN_ROUTER_PREFILTER_H
#define PLUGIN_ROUTER_PREFILTER_H

#include "router/rule.h"

enum {
    SIEVE_RULES_MAX = 15,
    SIEVE_ATTRIBUTES_MAX = 16,
    SIEVE_TEXT_MAX = 125,
    /* Absent, each length up to the longest text, and all that are longer. */
    SIEVE_LENGTH_CLASSES = SIEVE_TEXT_MAX + 3,
    SIEVE_WIDTHS = 3,
};

/* What one attribute leaves: a bit for each rule that may still hold. */
struct mesh {
    size_t position; /* of the byte */
    uint16_t by_length[SIEVE_LENGTH_CLASSES];
    uint16_t by_byte[256];
};

struct probe {
    uint64_t word;
    uint32_t source; /* an attribute, or SIEVE_ATTRIBUTES_MAX for padding, which reads zeros */
    uint32_t offset;
};

struct sieve {
    size_t probe_counts[SIEVE_WIDTHS]; /* of 8, 4 and 1 bytes, for each rule */
    const struct probe *probes[SIEVE_RULES_MAX + 1];
    size_t mesh_count;
    struct mesh meshes[]; /* by attribute */
};

/* Leaves NULL in `built` if the rules are too many or too long. */
int sieve_build(struct tidegate_prepare *, const struct rule *, size_t count,
                const struct sieve **built);

static inline uint64_t sieve_word(const char *bytes, size_t width)
{
    uint64_t word = 0;

    memcpy(&word, bytes, width);
    return word;
}

/* Gives 0 if they all agree. The meshes have made sure that each value is long enough. */
static inline uint64_t sieve_compare(const struct probe **next, size_t count, size_t width,
                                     const char *const *sources)
{
    uint64_t difference = 0;

    for (const struct probe *end = *next + count; *next < end; ++*next)
        difference |= sieve_word(sources[(*next)->source] + (*next)->offset, width) ^ (*next)->word;
    return difference;
}

/* `rules` ends with one more than it was built from, which always holds. */
static inline const struct rule *sieve_find(const struct sieve *sieve, const struct rule *rules,
                                            const struct tidegate_route_call *call)
{
    static const char zeros[sizeof(uint64_t)];
    const char *sources[SIEVE_ATTRIBUTES_MAX + 1];
    uint32_t left = UINT32_MAX;

    sources[SIEVE_ATTRIBUTES_MAX] = zeros;
    for (size_t attribute = 0; attribute < sieve->mesh_count; attribute++) {
        const struct mesh *mesh = &sieve->meshes[attribute];
        struct tidegate_text value = call->values[attribute];
        size_t length = value.length > SIEVE_TEXT_MAX ? SIEVE_TEXT_MAX + 1 : value.length;

        sources[attribute] = value.bytes;
        if (!value.bytes) {
            left &= mesh->by_length[0];
            continue;
        }
        left &= mesh->by_length[length + 1];
        if (length > mesh->position)
            left &= mesh->by_byte[(unsigned char)value.bytes[mesh->position]];
    }
    for (;; left &= left - 1) {
        size_t found = (size_t)__builtin_ctz(left);
        const struct probe *next = sieve->probes[found];
        uint64_t difference = sieve_compare(&next, sieve->probe_counts[0], 8, sources);

        difference |= sieve_compare(&next, sieve->probe_counts[1], 4, sources);
        difference |= sieve_compare(&next, sieve->probe_counts[2], 1, sources);
        if (!difference && rule_applies(&rules[found], call))
            return &rules[found];
    }
}

#endif
