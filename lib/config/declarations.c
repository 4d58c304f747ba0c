#include "config/declarations.h"

#include "config/scalar.h"
#include "util/caps.h"
#include "util/error.h"
#include "util/sized.h"
#include "util/text.h"

#include <string.h>

#define refuse(error, ...) error_set((error), TIDEGATE_BAD_CONFIG, __VA_ARGS__)

static int check_table(const struct tidegate_setting *table, int depth,
                       struct tidegate_error *error);

const struct tidegate_setting *setting_find(const struct tidegate_setting *table, const char *name)
{
    EACH_ROW (struct tidegate_setting, row, table)
        if (!strcmp(row->name, name))
            return row;
    return NULL;
}

bool is_identifier(const char *name)
{
    return name && *name >= 'a' && *name <= 'z' && strlen(name) <= TIDEGATE_NAME_MAX &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static int check_bounds(const struct tidegate_setting *row, struct tidegate_error *error)
{
    const char *const bounds[] = {row->at_least, row->above, row->at_most};
    bool ordered = row->type == TIDEGATE_INTEGER || row->type == TIDEGATE_NUMBER ||
                   row->type == TIDEGATE_DURATION || row->type == TIDEGATE_INTEGER_OR_DURATION;

    for (size_t index = 0; index < sizeof bounds / sizeof *bounds; index++) {
        struct tidegate_value value = {0};

        if (bounds[index] && !ordered)
            return refuse(error, "only a number or a duration takes bounds");
        if (bounds[index] && scalar_read_declared(row, bounds[index], &value, error)) {
            error_prefix(error, "its bound ");
            return TIDEGATE_BAD_CONFIG;
        }
    }
    return TIDEGATE_OK;
}

static int check_scalar(const struct tidegate_setting *row, struct tidegate_error *error)
{
    struct tidegate_value value = {0};

    if (row->type == TIDEGATE_CHOICE && (!row->choices || !*row->choices))
        return refuse(error, "a choice needs choices");
    if (check_bounds(row, error))
        return TIDEGATE_BAD_CONFIG;
    if (row->preset && (scalar_read_declared(row, row->preset, &value, error) ||
                        scalar_check_range(row, &value, row->preset, error))) {
        error_prefix(error, "its default ");
        return TIDEGATE_BAD_CONFIG;
    }
    return TIDEGATE_OK;
}

static int check_row(const struct tidegate_setting *row, int depth, struct tidegate_error *error)
{
    if (!sized_is_understood(row))
        return refuse(error, "a row has the wrong size");
    if (row->type < TIDEGATE_BOOLEAN || row->type > TIDEGATE_LIST)
        return refuse(error, "its type is unknown");
    if (row->type < TIDEGATE_GROUP)
        return check_scalar(row, error);
    if (depth == CONFIG_DEPTH_MAX)
        return refuse(error, "declarations nest more than %d deep", CONFIG_DEPTH_MAX);
    if (row->type == TIDEGATE_GROUP)
        return check_table(row->members, depth + 1, error);
    if (!row->members)
        return refuse(error, "a map or list needs members");
    return check_row(row->members, depth + 1, error);
}

static int check_table(const struct tidegate_setting *table, int depth,
                       struct tidegate_error *error)
{
    EACH_ROW (struct tidegate_setting, row, table) {
        if (!sized_is_understood(row) || !is_identifier(row->name))
            return refuse(error, "a row has the wrong size, or a name that is not in lower case");
        if (setting_find(table, row->name) != row)
            return refuse(error, "%s is declared twice", row->name);
        if (check_row(row, depth, error)) {
            error_prefix(error, "%s: ", row->name);
            return TIDEGATE_BAD_CONFIG;
        }
    }
    return TIDEGATE_OK;
}

int settings_check(const struct tidegate_setting *table, struct tidegate_error *error)
{
    int result = check_table(table, 0, error);

    if (result)
        error_prefix(error, "its table of settings is malformed: ");
    return result;
}

static const char *metric_fault(const struct tidegate_metric *table,
                                const struct tidegate_metric *row)
{
    size_t length = strlen(row->name);
    bool named_as_counter = length > 6 && !strcmp(row->name + length - 6, "_total");

    if (row->type != TIDEGATE_GAUGE && row->type != TIDEGATE_COUNTER)
        return "has an unknown type";
    if (named_as_counter != (row->type == TIDEGATE_COUNTER))
        return "must end in _total if, and only if, it is a counter";
    if (!row->help || !*row->help || !text_is_valid(row->help, strlen(row->help)))
        return "has no help in UTF-8";
    EACH_ROW (struct tidegate_metric, earlier, table)
        if (!strcmp(earlier->name, row->name))
            return earlier == row ? NULL : "is declared twice";
    return NULL;
}

int metrics_check(const struct tidegate_metric *table, struct tidegate_error *error)
{
    int count = 0;

    EACH_ROW (struct tidegate_metric, row, table) {
        if (!sized_is_understood(row) || !is_identifier(row->name))
            return refuse(error, "a metric has the wrong size, or a name that is not lower-case "
                                 "letters, digits and underscores");
        if (++count > TIDEGATE_METRICS_MAX)
            return refuse(error, "it declares more than %d metrics", TIDEGATE_METRICS_MAX);
        const char *fault = metric_fault(table, row);
        if (fault)
            return refuse(error, "its metric %s %s", row->name, fault);
    }
    return TIDEGATE_OK;
}
