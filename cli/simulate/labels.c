#include "simulate/labels.h"

#include "simulate/cells.h"

#include <string.h>

static bool is_listed(const char *name, const char *const *list)
{
    while (*list && strcasecmp(*list, name) != 0)
        list++;
    return *list != NULL;
}

bool is_series_name(const char *name)
{
    static const char *const names[] = {"host",       "hostname",   "server",    "instance",
                                        "node",       "pod",        "container", "cluster",
                                        "namespace",  "job",        "service",   "dev",
                                        "device",     "iface",      "interface", "volume",
                                        "filesystem", "mountpoint", "replica",   "standby",
                                        "shard",      "partition",  "topic",     "broker",
                                        "database",   "datname",    "quantile",  "series",
                                        "metric",     "__name__",   "monitor",   "application_name",
                                        NULL};

    return is_listed(name, names);
}

/* These change from tick to tick in one monitor's own history. */
static bool is_decision_name(const char *name)
{
    static const char *const names[] = {"event", "action", "reason", "why", "governing", NULL};

    return is_listed(name, names);
}

bool labels_open(struct labels *labels, const struct row *header, const bool *is_read)
{
    labels->columns = arena_array(&labels->arena, header->width, sizeof *labels->columns);
    if (!labels->columns)
        return false;
    labels->count = header->width;
    for (size_t position = 0; position < header->width; position++) {
        struct label *label = &labels->columns[position];
        const char *name = header->cells[position];

        if (!name || is_read[position] || is_decision_name(name))
            continue;
        *label = (struct label){arena_copy(&labels->arena, name), is_series_name(name)};
        if (!label->name)
            return false;
    }
    return true;
}

void labels_close(struct labels *labels)
{
    arena_free(&labels->arena);
    *labels = (struct labels){0};
}

/* A number with a unit, or a time of day, is no name. */
static bool is_text(const char *value)
{
    struct notation notation = {0};
    double number = 0;

    return !strchr("0123456789+-.", *value)
               ? cell_number(&notation, value, &number) != NULL
               : strchr(value, '.') != strrchr(value, '.'); /* an address */
}

static bool note_value(struct label *label, const char *value, struct arena *arena)
{
    bool is_first = !label->first || !strcmp(label->first, value);
    const char **kept = is_first ? &label->first : &label->second;

    if (is_first && label->first)
        ++*(label->was_first ? &label->stays : &label->returns);
    label->was_first = is_first;
    if (!*kept) {
        *kept = arena_copy(arena, value);
        label->is_text |= is_text(value);
    }
    return *kept != NULL;
}

bool labels_add(struct labels *labels, const struct row *row)
{
    for (size_t position = 0; position < labels->count; position++)
        if (labels->columns[position].name && row->cells[position] &&
            !note_value(&labels->columns[position], row->cells[position], &labels->arena))
            return false;
    return true;
}

static enum evidence evidence_of(const struct label *label)
{
    if (!label->second)
        return EVIDENCE_NONE;
    if (label->names_series)
        return EVIDENCE_NAME;
    if (!label->is_text)
        return EVIDENCE_NUMBER;
    return label->returns > label->stays ? EVIDENCE_TURNS : EVIDENCE_TEXT;
}

const struct label *labels_suspect(const struct labels *labels, enum evidence least)
{
    const struct label *suspect = NULL;

    for (size_t position = 0; position < labels->count; position++) {
        const struct label *label = &labels->columns[position];

        if (evidence_of(label) >= least && (!suspect || evidence_of(label) > evidence_of(suspect)))
            suspect = label;
    }
    return suspect;
}
