#include "simulate/recording_options.h"

#include "simulate/reader.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static_assert((int)REPEATS_MAX <= (int)RECORDING_FILTERS_MAX, "each --where has a place");

/* A column's own name may hold an =, so only a reading's name counts as a prefix. */
static int choose_column(struct recording *recording, const struct command *command,
                         const char *choice)
{
    const char *equals = strchr(choice, '=');
    char reading[RECORDING_NAME_MAX + 1];

    snprintf(reading, sizeof reading, "%.*s", equals ? (int)(equals - choice) : 0, choice);
    size_t field = recording_find(recording, reading);
    const char **column = &recording->columns[field];
    if (!strcmp(reading, "time"))
        column = &recording->time_column;
    if (column == &recording->time_column || field < recording->field_count)
        choice += strlen(reading) + 1;
    else if (recording->sole_field)
        column = &recording->columns[recording_find(recording, recording->sole_field)];
    else
        return command_misused(command, "the monitor has several signals; give --column SIGNAL=%s",
                               choice);
    if (*column)
        return command_misused(command, "both %s and %s are chosen for one reading", *column,
                               choice);
    *column = choice;
    return *choice ? EXIT_OK : command_misused(command, "--column needs a column's name");
}

static int add_filter(struct recording *recording, const struct command *command, const char *text)
{
    struct filter *filter = &recording->filters[recording->filter_count++];
    size_t length = strcspn(text, "=");

    if (!length || !text[length] || length > RECORDING_NAME_MAX)
        return command_misused(command, "--where takes NAME=VALUE");
    memcpy(filter->name, text, length);
    filter->value = strcmp(text + length + 1, "*") ? text + length + 1 : NULL;
    return EXIT_OK;
}

static int choose_notation(struct recording *recording, const struct command *command,
                           const char *decimal, const char *unit)
{
    if (decimal && strcmp(decimal, "point") != 0 && strcmp(decimal, "comma") != 0)
        return command_misused(command, "--decimal is point or comma");
    if (unit && strcmp(unit, "s") != 0 && strcmp(unit, "ms") != 0)
        return command_misused(command, "--time-unit is s or ms");
    if (decimal)
        recording->notation.decimal_mark = *decimal == 'p' ? '.' : ',';
    if (unit)
        recording->notation.time_unit = *unit == 's' ? 1000 : 1;
    return EXIT_OK;
}

int recording_load(struct recording *recording, const struct arguments *arguments, int first,
                   const char *path)
{
    const char *const *options = arguments->options + first;
    struct tidegate_error error;
    int code = choose_notation(recording, arguments->command, options[RECORDING_DECIMAL],
                               options[RECORDING_TIME_UNIT]);

    for (size_t index = 0; !code && index < arguments->repeat_count; index++) {
        const struct repeat *repeat = &arguments->repeats[index];

        code = (repeat->option == first + RECORDING_COLUMN ? choose_column : add_filter)(
            recording, arguments->command, repeat->value);
    }
    if (code || recording_read(recording, path, &error))
        return code;
    return command_fail(EXIT_REFUSED, "%s", error.message);
}

int recording_lacks(const struct recording *recording, const char *path, const char *lack,
                    const char *column)
{
    return command_fail(
        EXIT_REFUSED, "%s has %s in a column named %s%s%s", strcmp(path, "-") ? path : "stdin",
        lack, column, *recording->choices ? "; --column can choose from " : "", recording->choices);
}

int recording_require_values(const struct recording *recording, const char *path)
{
    for (size_t field = 0; field < recording->field_count; field++)
        if ((recording->is_needed[field] || recording->columns[field]) &&
            !recording->has_values[field])
            return recording_lacks(recording, path, "no readings",
                                   recording_column(recording, field));
    return EXIT_OK;
}

void recording_describe(const struct recording *recording,
                        void (*note)(void *context, const char *text), void *context)
{
    char text[256];

    if (*recording->lone_column) {
        snprintf(text, sizeof text, "The %s is read from \"%s\".", recording->sole_field,
                 recording->lone_column);
        note(context, text);
    }
    if (*recording->doubt)
        note(context, recording->doubt);
    if (recording->skipped_rows) {
        snprintf(text, sizeof text, "Rows skipped as units or totals: %zu.",
                 recording->skipped_rows);
        note(context, text);
    }
    if (recording->other_rows) {
        snprintf(text, sizeof text, "Rows of other monitors or tables, left out: %zu.",
                 recording->other_rows);
        note(context, text);
    }
}
