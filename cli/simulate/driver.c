#include "simulate/driver.h"

#include "simulate/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && !strcasecmp(text + strlen(text) - strlen(end), end);
}

static int read_options(struct simulation *simulation)
{
    const struct command *command = simulation->arguments->command;
    const char *report = simulation->arguments->options[SIMULATION_REPORT];

    /* So that a slip cannot overwrite the recording or the configuration. */
    if (report && !ends_with(report, ".html") && !ends_with(report, ".htm"))
        return command_misused(command, "the report's name must end with .html");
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
