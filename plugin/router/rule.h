/* A rule as it is compiled, and whether a request meets it. */
#ifndef PLUGIN_ROUTER_RULE_H
#define PLUGIN_ROUTER_RULE_H

#include <string.h>
#include <tidegate/policy/router.h>

/* Ends a list of rules. */
#define NO_RULE UINT32_MAX

/* The first and last bytes of a text. Up to 16 bytes, with its length, they are all of it. */
struct ends {
    uint64_t head;
    uint64_t tail;
};

struct condition {
    struct ends ends;
    const char *bytes; /* followed by one byte that no text in a file has */
    uint32_t length;
    uint16_t attribute;
    bool is_prefix;
};

/* What a request is first checked against, and the answer, share a cache line. */
struct rule {
    struct condition first; /* unused if there are no conditions */
    uint32_t next;          /* in whichever list has it */
    uint16_t condition_count;
    int16_t milestone;
    struct tidegate_choice choice;
    uint32_t split;  /* counted from 1; 0 for none */
    uint32_t others; /* where the rest of its conditions are, in bytes from the rule */
};

static inline struct ends ends_of(const char *bytes, size_t length)
{
    struct ends ends = {0};

    if (length >= 8) {
        memcpy(&ends.head, bytes, 8);
        memcpy(&ends.tail, bytes + length - 8, 8);
    } else if (length >= 4) {
        uint32_t head = 0;
        uint32_t tail = 0;
        memcpy(&head, bytes, 4);
        memcpy(&tail, bytes + length - 4, 4);
        ends = (struct ends){head, tail};
    } else if (length) {
        const unsigned char *octets = (const unsigned char *)bytes;
        ends = (struct ends){(uint64_t)octets[0] << 8 | octets[length / 2], octets[length - 1]};
    }
    return ends;
}

static inline bool condition_holds(const struct condition *condition,
                                   const struct tidegate_text *values)
{
    struct tidegate_text value = values[condition->attribute];
    size_t length = condition->length;

    if (value.length != length && (value.length < length || !condition->is_prefix))
        return false;
    if (!value.bytes)
        return false;
    struct ends ends = ends_of(value.bytes, length);
    if ((ends.head ^ condition->ends.head) | (ends.tail ^ condition->ends.tail))
        return false;
    return length <= 16 || !memcmp(value.bytes + 8, condition->bytes + 8, length - 16);
}

static inline struct condition *rule_condition(const struct rule *rule, size_t index)
{
    return index ? (struct condition *)(void *)((char *)rule + rule->others) + index - 1
                 : (struct condition *)&rule->first;
}

static inline bool rule_applies(const struct rule *rule, const struct tidegate_route_call *call)
{
    return rule->milestone == TIDEGATE_NONE || call->reached(call, rule->milestone);
}

static inline bool rule_holds(const struct rule *rule, const struct tidegate_route_call *call)
{
    if (rule->condition_count && !condition_holds(&rule->first, call->values))
        return false;
    for (size_t index = 1; index < rule->condition_count; index++)
        if (!condition_holds(rule_condition(rule, index), call->values))
            return false;
    return rule_applies(rule, call);
}

#endif
