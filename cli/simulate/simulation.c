#include "simulate/simulation.h"

#include "output/timestamp.h"
#include "simulate/reader.h"
#include "util/number.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

static_assert((int)REPEATS_MAX <= (int)RECORDING_FILTERS_MAX, "each --where has a place");

/* A column's own name may hold an =, so only a reading's name counts as a prefix. */
static int choose_column(struct simulation *simulation, const char *choice)
{
    const struct command *command = simulation->arguments->command;
    struct recording *recording = &simulation->recording;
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

static int add_filter(struct simulation *simulation, const char *text)
{
    struct filter *filter = &simulation->recording.filters[simulation->recording.filter_count++];
    size_t length = strcspn(text, "=");

    if (!length || !text[length] || length > RECORDING_NAME_MAX)
        return command_misused(simulation->arguments->command, "--where takes NAME=VALUE");
    memcpy(filter->name, text, length);
    filter->value = strcmp(text + length + 1, "*") ? text + length + 1 : NULL;
    return EXIT_OK;
}

static void note_longest_gap(struct simulation *simulation)
{
    const struct recording *recording = &simulation->recording;
    int64_t span = simulation->axis.end - simulation->axis.start;
    int64_t longest = 0;
    int64_t start = 0;

    for (size_t row = 1; row < recording->row_count; row++) {
        int64_t before = recording_time(recording, row - 1);

        if (recording_time(recording, row) - before > longest) {
            longest = recording_time(recording, row) - before;
            start = before;
        }
    }
    if (recording->row_count > 2 &&
        longest > 3 * (span - longest) / (int64_t)(recording->row_count - 2))
        simulation_note(simulation, "The longest gap, with no rows and so no ticks, is %s from %s.",
                        duration_format(longest).text, timestamp(start).text);
}

static void note_reading(struct simulation *simulation)
{
    const struct recording *recording = &simulation->recording;

    if (*recording->lone_column)
        simulation_note(simulation, "The %s is read from \"%s\".", recording->sole_field,
                        recording->lone_column);
    if (*recording->doubt)
        simulation_note(simulation, "%s", recording->doubt);
    if (recording->skipped_rows)
        simulation_note(simulation, "Rows skipped as units or totals: %zu.",
                        recording->skipped_rows);
    if (recording->other_rows)
        simulation_note(simulation, "Rows of other monitors or tables, left out: %zu.",
                        recording->other_rows);
    note_longest_gap(simulation);
}

int simulation_lacks(const struct simulation *simulation, const char *path, const char *lack,
                     const char *column)
{
    const char *choices = simulation->recording.choices;

    return command_fail(EXIT_REFUSED, "%s has %s in a column named %s%s%s",
                        strcmp(path, "-") ? path : "stdin", lack, column,
                        *choices ? "; --column can choose from " : "", choices);
}

int simulation_read(struct simulation *simulation, const char *path)
{
    const struct arguments *arguments = simulation->arguments;
    struct recording *recording = &simulation->recording;
    struct tidegate_error error;

    for (size_t index = 0; index < arguments->repeat_count; index++) {
        const struct repeat *repeat = &arguments->repeats[index];
        int code = (repeat->option == SIMULATION_COLUMN ? choose_column
                                                        : add_filter)(simulation, repeat->value);

        if (code)
            return code;
    }
    recording->monitor = simulation->candidates->name;
    if (!recording_read(recording, path, &error))
        return command_fail(EXIT_REFUSED, "%s", error.message);
    simulation->axis = (struct time_axis){recording_time(recording, 0),
                                          recording_time(recording, recording->row_count - 1)};
    note_reading(simulation);
    return EXIT_OK;
}

void simulation_note(struct simulation *simulation, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (simulation->note_count < NOTES_MAX)
        vsnprintf(simulation->notes[simulation->note_count++], sizeof *simulation->notes, format,
                  arguments);
    va_end(arguments);
}

double *simulation_figure(struct simulation *simulation, struct figure figure)
{
    simulation->figures[simulation->figure_count] = figure;
    return simulation->figures[simulation->figure_count++].values;
}
