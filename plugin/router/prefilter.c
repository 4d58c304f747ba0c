#include "router/prefilter.h"

enum {
    /* Past this many for each rule, the index is quicker. */
    PROBES_MAX = 32
};

static const size_t widths[SIEVE_WIDTHS] = {8, 4, 1};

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
                out[count] = (struct probe){sieve_word(condition->bytes + offset, width),
                                            condition->attribute, (uint32_t)offset};
        }
    }
    return count;
}

/* Fills in the counts, and returns whether a sieve can hold the rules. */
static bool measure(const struct rule *rules, size_t count, struct sieve *sieve)
{
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        for (size_t each = 0; each < rule->condition_count; each++) {
            const struct condition *condition = rule_condition(rule, each);

            if (condition->length > SIEVE_TEXT_MAX || condition->attribute >= SIEVE_ATTRIBUTES_MAX)
                return false;
            if (condition->attribute >= sieve->mesh_count)
                sieve->mesh_count = condition->attribute + 1U;
        }
        for (size_t kind = 0; kind < SIEVE_WIDTHS; kind++)
            if (write_probes(rule, kind, NULL) > sieve->probe_counts[kind])
                sieve->probe_counts[kind] = write_probes(rule, kind, NULL);
    }
    return true;
}

/* The last byte that every condition has, since texts tend to share their starts. */
static void choose_position(struct mesh *mesh, const struct condition *condition)
{
    if (condition->length && condition->length - 1 < mesh->position)
        mesh->position = condition->length - 1;
}

static void rule_out(struct mesh *mesh, const struct condition *condition, uint16_t others)
{
    mesh->by_length[0] &= others;
    for (size_t length = 0; length + 1 < SIEVE_LENGTH_CLASSES; length++)
        if (length < condition->length || (length > condition->length && !condition->is_prefix))
            mesh->by_length[length + 1] &= others;
    for (int byte = 0; condition->length && byte < 256; byte++)
        if (byte != (unsigned char)condition->bytes[mesh->position])
            mesh->by_byte[byte] &= others;
}

static void weave(const struct rule *rules, size_t count, struct mesh *meshes)
{
    for (size_t rule = 0; rule < count; rule++) {
        for (size_t each = 0; each < rules[rule].condition_count; each++) {
            const struct condition *condition = rule_condition(&rules[rule], each);
            choose_position(&meshes[condition->attribute], condition);
        }
    }
    for (size_t rule = 0; rule < count; rule++) {
        for (size_t each = 0; each < rules[rule].condition_count; each++) {
            const struct condition *condition = rule_condition(&rules[rule], each);
            rule_out(&meshes[condition->attribute], condition, (uint16_t) ~(1U << rule));
        }
    }
}

int sieve_build(struct tidegate_prepare *prepare, const struct rule *rules, size_t count,
                const struct sieve **built)
{
    struct sieve shape = {0};

    if (count > SIEVE_RULES_MAX || !measure(rules, count, &shape))
        return TIDEGATE_OK;
    size_t per_rule = shape.probe_counts[0] + shape.probe_counts[1] + shape.probe_counts[2];
    if (per_rule > PROBES_MAX)
        return TIDEGATE_OK;
    size_t mesh_bytes = shape.mesh_count * sizeof(struct mesh);
    struct sieve *sieve = prepare->allocate(prepare, sizeof *sieve + mesh_bytes);
    struct probe *probes = prepare->allocate(prepare, (count + 1) * per_rule * sizeof *probes);
    if (!sieve || !probes)
        return TIDEGATE_NO_MEMORY;

    *sieve = shape;
    memset(sieve->meshes, 0xFF, mesh_bytes);
    weave(rules, count, sieve->meshes);
    for (size_t index = 0; index < (count + 1) * per_rule; index++)
        probes[index].source = SIEVE_ATTRIBUTES_MAX;
    for (size_t rule = 0; rule <= count; rule++) {
        sieve->probes[rule] = probes;
        for (size_t kind = 0; kind < SIEVE_WIDTHS; kind++) {
            write_probes(&rules[rule], kind, probes);
            probes += sieve->probe_counts[kind];
        }
    }
    *built = sieve;
    return TIDEGATE_OK;
}
