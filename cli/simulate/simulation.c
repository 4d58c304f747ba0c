#include "simulate/simulation.h"

#include "output/timestamp.h"
#include "simulate/reader.h"
#include "simulate/report.h"
#include "util/number.h"

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static_assert((int)REPEATS_MAX <= (int)RECORDING_FILTERS_MAX, "each --where has a place");

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && !strcasecmp(text + strlen(text) - strlen(end), end);
}

static int read_options(struct simulation *simulation)
{
    const struct command *command = simulation->arguments->command;
    const char *report = simulation->arguments->options[SIMULATION_REPORT];
    const char *decimal = simulation->arguments->options[SIMULATION_DECIMAL];
    const char *unit = simulation->arguments->options[SIMULATION_TIME_UNIT];

    /* So that a slip cannot overwrite the recording or the configuration. */
    if (report && !ends_with(report, ".html") && !ends_with(report, ".htm"))
        return command_misused(command, "the report's name must end with .html");
    if (decimal && strcmp(decimal, "point") != 0 && strcmp(decimal, "comma") != 0)
        return command_misused(command, "--decimal is point or comma");
    if (unit && strcmp(unit, "s") != 0 && strcmp(unit, "ms") != 0)
        return command_misused(command, "--time-unit is s or ms");
    if (decimal)
        simulation->recording.notation.decimal_mark = *decimal == 'p' ? '.' : ',';
    if (unit)
        simulation->recording.notation.time_unit = *unit == 's' ? 1000 : 1;
    return EXIT_OK;
}

static bool names_a_policy(const char *other)
{
    return ends_with(other, ".so") || (!strpbrk(other, "/.") && access(other, F_OK));
}

static enum baseline_kind baseline_named(const char *other)
{
    if (other && !strcmp(other, "fixed"))
        return BASELINE_FIXED;
    return other && !strcmp(other, "on-off") ? BASELINE_ON_OFF : BASELINE_COUNT;
}

static void label_by_source(struct candidate *candidate, const char *source)
{
    snprintf(candidate->label, sizeof candidate->label, "%s (%.160s)", candidate->status.plugin,
             source);
}

static int open_candidates(struct simulation *simulation)
{
    const struct command *command = simulation->arguments->command;
    const char *const *options = simulation->arguments->options;
    const char *path = options[SIMULATION_CONFIG];
    const char *other = options[SIMULATION_COMPARE];
    struct candidate *first = &simulation->candidates[0];
    struct candidate *second = &simulation->candidates[1];

    simulation->candidate_count = other ? 2 : 1;
    simulation->baseline = baseline_named(other);
    int code = candidate_open(first, command, path, options[SIMULATION_MONITOR], NULL);
    if (code || !other)
        return code;
    if (simulation->baseline != BASELINE_COUNT) {
        candidate_open_baseline(second, first, other);
        return EXIT_OK;
    }
    code = names_a_policy(other) ? candidate_open(second, command, path, first->name, other)
                                 : candidate_open(second, command, other, first->name, NULL);
    if (!code && !strcmp(first->label, second->label)) {
        label_by_source(first, path);
        label_by_source(second, other);
    }
    return code;
}

static void add_common_figures(struct simulation *simulation)
{
    double *mean =
        simulation_figure(simulation, (struct figure){"mean_limit", "MEAN LIMIT",
                                                      "The mean of the limits answered."});
    double *at_floor =
        simulation_figure(simulation, (struct figure){"at_floor", "AT FLOOR",
                                                      "Ticks at min_limit, or stopped.", true});
    double *unavailable = simulation_figure(
        simulation,
        (struct figure){"unavailable", "UNAVAILABLE",
                        "Ticks on which a signal was missing or the policy failed.", true});

    for (size_t index = 0; index < simulation->candidate_count; index++) {
        const struct candidate *candidate = &simulation->candidates[index];
        double ticks = (double)candidate->ticks;

        mean[index] = candidate->limit_sum / ticks;
        at_floor[index] = (double)candidate->ticks_at_floor / ticks;
        unavailable[index] = (double)candidate->actions[TIDEGATE_UNAVAILABLE] / ticks;
        simulation->charts[LIMIT_CHART].lines[index].label = candidate->label;
    }
    simulation->charts[LIMIT_CHART].title = "Limit";
}

static int report(struct simulation *simulation)
{
    const char *const *options = simulation->arguments->options;

    add_common_figures(simulation);
    int code =
        options[SIMULATION_REPORT] ? report_html(simulation, options[SIMULATION_REPORT]) : EXIT_OK;
    if (code)
        return code;
    return options[SIMULATION_JSON] ? report_json(simulation) : report_text(simulation);
}

int simulation_main(const struct arguments *arguments, int (*run)(struct simulation *))
{
    struct simulation *simulation = calloc(1, sizeof *simulation);

    if (!simulation)
        return command_fail(EXIT_REFUSED, "out of memory");
    simulation->arguments = arguments;
    int code = read_options(simulation);
    code = code ? code : open_candidates(simulation);
    code = code ? code : run(simulation);
    code = code ? code : report(simulation);
    for (size_t index = 0; index < CANDIDATES_MAX; index++)
        candidate_close(&simulation->candidates[index]);
    recording_free(&simulation->recording);
    free(simulation);
    return code;
}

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
