#include "router/prefilter.h"

enum {
    /* Past this many for each rule, the index is quicker. */
    PROBES_MAX = 32
};

static const size_t widths[PREFILTER_WIDTHS] = {8, 4, 1};

/* Writes the probes of one width that a rule needs, unless `out` is NULL, and counts them. */
static size_t write_probes(const struct rule *rule, size_t kind, struct probe *out)
{
    size_t width = widths[kind];
    size_t count = 0;

    for (size_t each = 0; each < rule->condition_count; each++) {
        const struct condition *condition = rule_condition(rule, each);
        size_t length = condition->length;

        if (length < width || (kind && length >= widths[kind - 1]))
            continue;
        for (size_t start = 0; start < length; start += width, count++) {
            size_t offset = start + width > length ? length - width : start;
            if (out)
                out[count] = (struct probe){prefilter_word(condition->bytes + offset, width),
                                            condition->attribute, (uint32_t)offset};
        }
    }
    return count;
}

/* Fills in the counts, and returns whether a prefilter can hold the rules. */
static bool measure(const struct rule *rules, size_t count, struct prefilter *prefilter)
{
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        for (size_t each = 0; each < rule->condition_count; each++) {
            const struct condition *condition = rule_condition(rule, each);

            if (condition->length > PREFILTER_TEXT_MAX ||
                condition->attribute >= PREFILTER_ATTRIBUTES_MAX)
                return false;
            if (condition->attribute >= prefilter->filter_count)
                prefilter->filter_count = condition->attribute + 1U;
        }
        for (size_t kind = 0; kind < PREFILTER_WIDTHS; kind++)
            if (write_probes(rule, kind, NULL) > prefilter->probe_counts[kind])
                prefilter->probe_counts[kind] = write_probes(rule, kind, NULL);
    }
    return true;
}

/* The last byte that every condition has, since texts tend to share their starts. */
static void choose_position(struct attribute_filter *filter, const struct condition *condition)
{
    if (condition->length && condition->length - 1 < filter->position)
        filter->position = condition->length - 1;
}

static void rule_out(struct attribute_filter *filter, const struct condition *condition,
                     uint16_t others)
{
    filter->by_length[0] &= others;
    for (size_t length = 0; length + 1 < PREFILTER_LENGTH_CLASSES; length++)
        if (length < condition->length || (length > condition->length && !condition->is_prefix))
            filter->by_length[length + 1] &= others;
    for (int byte = 0; condition->length && byte < 256; byte++)
        if (byte != (unsigned char)condition->bytes[filter->position])
            filter->by_byte[byte] &= others;
}

static void fill_filters(const struct rule *rules, size_t count, struct attribute_filter *filters)
{
    for (size_t rule = 0; rule < count; rule++) {
        for (size_t each = 0; each < rules[rule].condition_count; each++) {
            const struct condition *condition = rule_condition(&rules[rule], each);
            choose_position(&filters[condition->attribute], condition);
        }
    }
    for (size_t rule = 0; rule < count; rule++) {
        for (size_t each = 0; each < rules[rule].condition_count; each++) {
            const struct condition *condition = rule_condition(&rules[rule], each);
            rule_out(&filters[condition->attribute], condition, (uint16_t) ~(1U << rule));
        }
    }
}

int prefilter_build(struct tidegate_prepare *prepare, const struct rule *rules, size_t count,
                    const struct prefilter **built)
{
    struct prefilter shape = {0};

    if (count > PREFILTER_RULES_MAX || !measure(rules, count, &shape))
        return TIDEGATE_OK;
    size_t per_rule = shape.probe_counts[0] + shape.probe_counts[1] + shape.probe_counts[2];
    if (per_rule > PROBES_MAX)
        return TIDEGATE_OK;
    size_t filter_bytes = shape.filter_count * sizeof(struct attribute_filter);
    struct prefilter *prefilter = prepare->allocate(prepare, sizeof *prefilter + filter_bytes);
    struct probe *probes = prepare->allocate(prepare, (count + 1) * per_rule * sizeof *probes);
    if (!prefilter || !probes)
        return TIDEGATE_NO_MEMORY;

    *prefilter = shape;
    memset(prefilter->filters, 0xFF, filter_bytes);
    fill_filters(rules, count, prefilter->filters);
    for (size_t index = 0; index < (count + 1) * per_rule; index++)
        probes[index].source = PREFILTER_ATTRIBUTES_MAX;
    for (size_t rule = 0; rule <= count; rule++) {
        prefilter->probes[rule] = probes;
        for (size_t kind = 0; kind < PREFILTER_WIDTHS; kind++) {
            write_probes(&rules[rule], kind, probes);
            probes += prefilter->probe_counts[kind];
        }
    }
    *built = prefilter;
    return TIDEGATE_OK;
}
