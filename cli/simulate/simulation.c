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

static int read_options(struct trial *trial)
{
    const struct command *command = trial->arguments->command;
    const char *report = trial->arguments->options[TRIAL_REPORT];
    const char *decimal = trial->arguments->options[TRIAL_DECIMAL];
    const char *unit = trial->arguments->options[TRIAL_TIME_UNIT];

    /* So that a slip cannot overwrite the recording or the configuration. */
    if (report && !ends_with(report, ".html") && !ends_with(report, ".htm"))
        return command_misused(command, "the report's name must end with .html");
    if (decimal && strcmp(decimal, "point") != 0 && strcmp(decimal, "comma") != 0)
        return command_misused(command, "--decimal is point or comma");
    if (unit && strcmp(unit, "s") != 0 && strcmp(unit, "ms") != 0)
        return command_misused(command, "--time-unit is s or ms");
    if (decimal)
        trial->recording.notation.decimal_mark = *decimal == 'p' ? '.' : ',';
    if (unit)
        trial->recording.notation.time_unit = *unit == 's' ? 1000 : 1;
    return EXIT_OK;
}

static bool names_a_policy(const char *other)
{
    return ends_with(other, ".so") || (!strpbrk(other, "/.") && access(other, F_OK));
}

static enum rival_kind rival_named(const char *other)
{
    if (other && !strcmp(other, "fixed"))
        return RIVAL_FIXED;
    return other && !strcmp(other, "on-off") ? RIVAL_ON_OFF : RIVAL_COUNT;
}

static void label_by_source(struct contender *contender, const char *source)
{
    snprintf(contender->label, sizeof contender->label, "%s (%.160s)", contender->status.plugin,
             source);
}

static int open_contenders(struct trial *trial)
{
    const struct command *command = trial->arguments->command;
    const char *const *options = trial->arguments->options;
    const char *path = options[TRIAL_CONFIG];
    const char *other = options[TRIAL_COMPARE];
    struct contender *first = &trial->contenders[0];
    struct contender *second = &trial->contenders[1];

    trial->contender_count = other ? 2 : 1;
    trial->rival = rival_named(other);
    int code = contender_open(first, command, path, options[TRIAL_MONITOR], NULL);
    if (code || !other)
        return code;
    if (trial->rival != RIVAL_COUNT) {
        contender_open_rival(second, first, other);
        return EXIT_OK;
    }
    code = names_a_policy(other) ? contender_open(second, command, path, first->name, other)
                                 : contender_open(second, command, other, first->name, NULL);
    if (!code && !strcmp(first->label, second->label)) {
        label_by_source(first, path);
        label_by_source(second, other);
    }
    return code;
}

static void add_common_figures(struct trial *trial)
{
    double *mean = trial_figure(
        trial, (struct figure){"mean_limit", "MEAN LIMIT", "The mean of the limits answered."});
    double *at_floor = trial_figure(
        trial, (struct figure){"at_floor", "AT FLOOR", "Ticks at min_limit, or stopped.", true});
    double *unavailable = trial_figure(
        trial, (struct figure){"unavailable", "UNAVAILABLE",
                               "Ticks on which a signal was missing or the policy failed.", true});

    for (size_t index = 0; index < trial->contender_count; index++) {
        const struct contender *contender = &trial->contenders[index];
        double ticks = (double)contender->ticks;

        mean[index] = contender->limit_sum / ticks;
        at_floor[index] = (double)contender->ticks_at_floor / ticks;
        unavailable[index] = (double)contender->actions[TIDEGATE_UNAVAILABLE] / ticks;
        trial->charts[LIMIT_CHART].lines[index].label = contender->label;
    }
    trial->charts[LIMIT_CHART].title = "Limit";
}

static int report(struct trial *trial)
{
    const char *const *options = trial->arguments->options;

    add_common_figures(trial);
    int code = options[TRIAL_REPORT] ? report_html(trial, options[TRIAL_REPORT]) : EXIT_OK;
    if (code)
        return code;
    return options[TRIAL_JSON] ? report_json(trial) : report_text(trial);
}

int trial_main(const struct arguments *arguments, int (*run)(struct trial *))
{
    struct trial *trial = calloc(1, sizeof *trial);

    if (!trial)
        return command_fail(EXIT_REFUSED, "out of memory");
    trial->arguments = arguments;
    int code = read_options(trial);
    code = code ? code : open_contenders(trial);
    code = code ? code : run(trial);
    code = code ? code : report(trial);
    for (size_t index = 0; index < CONTENDERS_MAX; index++)
        contender_close(&trial->contenders[index]);
    recording_free(&trial->recording);
    free(trial);
    return code;
}

/* A column's own name may hold an =, so only a reading's name counts as a prefix. */
static int choose_column(struct trial *trial, const char *choice)
{
    const struct command *command = trial->arguments->command;
    struct recording *recording = &trial->recording;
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

static int add_filter(struct trial *trial, const char *text)
{
    struct filter *filter = &trial->recording.filters[trial->recording.filter_count++];
    size_t length = strcspn(text, "=");

    if (!length || !text[length] || length > RECORDING_NAME_MAX)
        return command_misused(trial->arguments->command, "--where takes NAME=VALUE");
    memcpy(filter->name, text, length);
    filter->value = strcmp(text + length + 1, "*") ? text + length + 1 : NULL;
    return EXIT_OK;
}

static void note_longest_gap(struct trial *trial)
{
    const struct recording *recording = &trial->recording;
    int64_t span = trial->axis.end - trial->axis.start;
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
        trial_note(trial, "The longest gap, with no rows and so no ticks, is %s from %s.",
                   duration_format(longest).text, timestamp(start).text);
}

static void note_reading(struct trial *trial)
{
    const struct recording *recording = &trial->recording;

    if (*recording->lone_column)
        trial_note(trial, "The %s is read from \"%s\".", recording->sole_field,
                   recording->lone_column);
    if (*recording->doubt)
        trial_note(trial, "%s", recording->doubt);
    if (recording->skipped_rows)
        trial_note(trial, "Rows skipped as units or totals: %zu.", recording->skipped_rows);
    if (recording->other_rows)
        trial_note(trial, "Rows of other monitors or tables, left out: %zu.",
                   recording->other_rows);
    note_longest_gap(trial);
}

int trial_lacks(const struct trial *trial, const char *path, const char *lack, const char *column)
{
    const char *choices = trial->recording.choices;

    return command_fail(EXIT_REFUSED, "%s has %s in a column named %s%s%s",
                        strcmp(path, "-") ? path : "stdin", lack, column,
                        *choices ? "; --column can choose from " : "", choices);
}

int trial_read(struct trial *trial, const char *path)
{
    const struct arguments *arguments = trial->arguments;
    struct recording *recording = &trial->recording;
    struct tidegate_error error;

    for (size_t index = 0; index < arguments->repeat_count; index++) {
        const struct repeat *repeat = &arguments->repeats[index];
        int code =
            (repeat->option == TRIAL_COLUMN ? choose_column : add_filter)(trial, repeat->value);

        if (code)
            return code;
    }
    recording->monitor = trial->contenders->name;
    if (!recording_read(recording, path, &error))
        return command_fail(EXIT_REFUSED, "%s", error.message);
    trial->axis = (struct time_axis){recording_time(recording, 0),
                                     recording_time(recording, recording->row_count - 1)};
    note_reading(trial);
    return EXIT_OK;
}

void trial_note(struct trial *trial, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (trial->note_count < NOTES_MAX)
        vsnprintf(trial->notes[trial->note_count++], sizeof *trial->notes, format, arguments);
    va_end(arguments);
}

double *trial_figure(struct trial *trial, struct figure figure)
{
    trial->figures[trial->figure_count] = figure;
    return trial->figures[trial->figure_count++].values;
}
