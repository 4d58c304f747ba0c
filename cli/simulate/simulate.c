/* `tidegate simulate`. */
#include "output/table.h"
#include "simulate/driver.h"
#include "simulate/model/server.h"
#include "util/number.h"
#include "util/spelling.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SCENARIO = SIMULATION_OPTION_COUNT,
    SEED,
    CAPACITY,
    NOISE,
    DELAY,
    WINDOW,
    SCRAPE,
    AGES,
    TICKS,
    INTERVAL,
    TRACE,
};

/* The share of the server that a trace's peak takes. */
static const double trace_peak_load = 0.8;

struct plan {
    struct scenario scenario;
    struct server_scale scale;
    double seed;
    double ticks;
    int64_t interval;
    size_t trace_field;
    double trace_peak; /* 0 with no trace */
};

static int choose_scenario(const char *name, struct scenario *scenario)
{
    const struct scenario *found = name ? scenario_find(name) : scenarios;
    struct spelling spelling = {.typed = name};

    if (found) {
        *scenario = *found;
        return EXIT_OK;
    }
    for (found = scenarios; found->name; found++)
        spelling_consider(&spelling, found->name);
    return command_fail(EXIT_USAGE,
                        "no scenario \"%.200s\"; the nearest is %s (see --scenario list)", name,
                        spelling.nearest);
}

/* Leaves `value` as it is if the option is not given. */
static bool read_number(const struct arguments *arguments, int option, double least, double most,
                        double *value)
{
    const char *text = arguments->options[option];
    bool is_whole = option != CAPACITY && option != NOISE;

    if (!text || (!real_parse(text, value) && *value >= least && *value <= most &&
                  (!is_whole || *value == floor(*value))))
        return true;
    command_misused(&simulate_command, "--%s must be a %snumber from %.10g to %.10g",
                    simulate_command.options[option].name, is_whole ? "whole " : "", least, most);
    return false;
}

static bool read_ticks(const struct arguments *arguments, int option, int least, int *ticks)
{
    double value = *ticks;

    if (!read_number(arguments, option, least, SCENARIO_DELAY_MAX, &value))
        return false;
    *ticks = (int)value;
    return true;
}

static int read_trace(struct simulation *simulation, struct plan *plan)
{
    const char *const *options = simulation->arguments->options;
    struct recording *trace = &simulation->recording;
    size_t demand = recording_want(trace, "demand");
    size_t load = recording_want(trace, "load");

    if (options[TICKS] || options[INTERVAL])
        return command_misused(&simulate_command, "a trace has its own ticks and interval");
    trace->is_needed[demand] = trace->is_needed[load] = true;
    trace->sole_field = "demand";
    int code = simulation_read(simulation, options[TRACE]);
    if (code)
        return code;
    plan->trace_field = trace->has_values[demand] ? demand : load;
    if (trace->columns[demand] || trace->columns[load])
        plan->trace_field = trace->columns[demand] ? demand : load;
    plan->ticks = (double)trace->row_count;
    for (size_t row = 0; row < trace->row_count; row++)
        plan->trace_peak =
            MAX(plan->trace_peak, recording_value(trace, row, plan->trace_field).value);
    if (plan->trace_peak > 0)
        return EXIT_OK;
    return recording_lacks(&simulation->recording, options[TRACE], "nothing above 0",
                           trace->columns[demand] ? trace->columns[demand] : "demand or load");
}

static int make_plan(struct simulation *simulation, struct plan *plan)
{
    const struct arguments *arguments = simulation->arguments;
    const struct tidegate_monitor_status *status = &simulation->candidates->status;
    const char *interval = arguments->options[INTERVAL];

    *plan = (struct plan){
        .scale = {1.25 * (double)status->max_limit, status->min_limit, status->max_limit},
        .seed = 1,
        .ticks = SCENARIO_TICKS,
        .interval = 1000,
    };
    int code = choose_scenario(arguments->options[SCENARIO], &plan->scenario);
    if (code)
        return code;
    if (!read_number(arguments, SEED, 0, UINT32_MAX, &plan->seed) ||
        !read_number(arguments, CAPACITY, 1, 1e19, &plan->scale.capacity) ||
        !read_number(arguments, NOISE, 0, 2, &plan->scenario.noise) ||
        !read_ticks(arguments, DELAY, 0, &plan->scenario.delay) ||
        !read_ticks(arguments, WINDOW, 1, &plan->scenario.window) ||
        !read_ticks(arguments, SCRAPE, 1, &plan->scenario.scrape) ||
        !read_number(arguments, TICKS, 2, RECORDING_ROWS_MAX, &plan->ticks))
        return EXIT_USAGE;
    if (interval && (duration_parse(interval, &plan->interval) || plan->interval < 1 ||
                     plan->interval > 3600000))
        return command_misused(&simulate_command, "--interval must be from 1ms to 1h");
    simulation->axis = (struct time_axis){0, ((int64_t)plan->ticks - 1) * plan->interval};
    return arguments->options[TRACE] ? read_trace(simulation, plan) : EXIT_OK;
}

/* A signal that the first file has keeps that file's level, so both meet the same server. A
 * guard has no level, and so reads 0. */
static double busy_level(const struct simulation *simulation,
                         const struct tidegate_signal_status *signal)
{
    const struct tidegate_monitor_status *first = &simulation->candidates->status;

    for (size_t index = 0; signal->busy > 0 && index < first->signal_count; index++)
        if (!strcmp(first->signals[index].name, signal->name) && first->signals[index].busy > 0)
            return first->signals[index].busy;
    return signal->busy;
}

static int64_t time_of(const struct simulation *simulation, const struct plan *plan, size_t tick)
{
    return plan->trace_peak > 0 ? recording_time(&simulation->recording, tick)
                                : (int64_t)tick * plan->interval;
}

static void tell(const struct simulation *simulation, const struct plan *plan,
                 struct candidate *candidate, const struct server *server, size_t tick)
{
    const struct tidegate_monitor_status *status = &candidate->status;
    struct tidegate_signal signals[TIDEGATE_SIGNALS_MAX + 1];
    struct tidegate_hint hints[TIDEGATE_SIGNALS_MAX + 1];
    struct tidegate_readings readings =
        server_readings(server, busy_level(simulation, status->signals));
    size_t ticks_ago = MIN(tick, (size_t)server->sensor.age + (size_t)plan->scenario.delay);
    int64_t now = time_of(simulation, plan, tick);

    for (size_t index = 0; index < status->signal_count; index++) {
        signals[index] = (struct tidegate_signal){
            status->signals[index].name,
            {true, server->reported * busy_level(simulation, &status->signals[index])}};
        hints[index] =
            (struct tidegate_hint){.name = signals[index].name,
                                   .age = now - time_of(simulation, plan, tick - ticks_ago),
                                   .is_timed = true};
    }
    readings.signals = signals;
    readings.signal_count = status->signal_count;
    readings.hints = hints;
    readings.hint_count = simulation->arguments->options[AGES] ? status->signal_count : 0;
    candidate_tick(candidate, now, &readings);
}

/* One for each tick, for the caller to free. NULL means no memory. */
static struct conditions *make_conditions(const struct simulation *simulation,
                                          const struct plan *plan)
{
    struct environment environment = environment_start(&plan->scenario, (uint32_t)plan->seed);
    struct conditions *conditions = calloc((size_t)plan->ticks, sizeof *conditions);
    double traced = 0;

    for (size_t tick = 0; conditions && tick < (size_t)plan->ticks; tick++) {
        conditions[tick] = environment_next(&environment);
        if (plan->trace_peak > 0) {
            struct tidegate_reading load =
                recording_value(&simulation->recording, tick, plan->trace_field);
            traced = load.known ? load.value : traced;
            conditions[tick].load = traced / plan->trace_peak * trace_peak_load;
        }
    }
    return conditions;
}

static struct baseline tune_baseline(struct simulation *simulation, const struct run *run,
                                     struct candidate *candidate)
{
    struct baseline baseline = baseline_best(simulation->baseline, run);

    candidate->limit = (int64_t)baseline.limit;
    if (baseline.kind == BASELINE_ON_OFF)
        simulation_note(
            simulation,
            "With hindsight, on-off runs at %.0f under %g%% of busy, and at min_limit otherwise.",
            baseline.speed, 100 * baseline.target);
    else
        simulation_note(simulation, "With hindsight, %s stays at %.0f.", candidate->label,
                        baseline.speed);
    return baseline;
}

static void move_baseline(struct baseline *baseline, const struct server *server,
                          struct candidate *candidate)
{
    baseline_answer(baseline, server);
    int64_t limit = (int64_t)baseline->limit;
    uint32_t move = limit > candidate->limit ? TIDEGATE_UP : TIDEGATE_DOWN;
    candidate_record(candidate, limit, limit == candidate->limit ? TIDEGATE_HOLD : move);
}

static void run_server(struct simulation *simulation, const struct plan *plan,
                       const struct run *run, size_t index, struct server *server)
{
    struct candidate *candidate = &simulation->candidates[index];
    bool is_baseline = index && simulation->baseline != BASELINE_COUNT;
    struct baseline baseline =
        is_baseline ? tune_baseline(simulation, run, candidate) : (struct baseline){0};
    const struct time_axis *axis = &simulation->axis;
    struct chart *charts = simulation->charts;

    for (size_t tick = 0; tick < run->ticks; tick++) {
        const struct conditions *conditions = &run->conditions[tick];
        int64_t now = time_of(simulation, plan, tick);

        server_run(server, conditions, candidate->limit);
        chart_add(&charts[LIMIT_CHART].lines[index], axis, now, (double)candidate->limit);
        chart_add(&charts[SIGNAL_CHART].lines[index], axis, now, 100 * server->level);
        if (!index) {
            chart_add(&charts[LIMIT_CHART].lines[REFERENCE_LINE], axis, now, (double)server->ideal);
            chart_add(&charts[LOAD_CHART].lines[REFERENCE_LINE], axis, now,
                      100 * conditions->load / conditions->health);
        }
        if (is_baseline)
            move_baseline(&baseline, server, candidate);
        else
            tell(simulation, plan, candidate, server, tick);
    }
}

static void describe(struct simulation *simulation, const struct plan *plan)
{
    const char *trace = simulation->arguments->options[TRACE];
    struct chart *charts = simulation->charts;

    if (trace)
        snprintf(simulation->subject, sizeof simulation->subject,
                 "on the model server \"%s\", under the load in %.800s", plan->scenario.name,
                 trace);
    else
        snprintf(simulation->subject, sizeof simulation->subject, "on the model server \"%s\": %s",
                 plan->scenario.name, plan->scenario.summary);
    simulation_note(simulation, "Capacity %.10g, noise %g, delay %d ticks, seed %.0f.",
                    plan->scale.capacity, plan->scenario.noise, plan->scenario.delay, plan->seed);
    if (plan->scenario.window > 1 || plan->scenario.scrape > 1)
        simulation_note(simulation, "In ticks, the window is %d and the scrape period %d.",
                        MAX(plan->scenario.window, 1), MAX(plan->scenario.scrape, 1));
    for (size_t index = 0; index < simulation->candidates->status.signal_count; index++)
        if (simulation->candidates->status.signals[index].busy == 0)
            simulation_note(simulation, "The guard \"%s\" is not modelled, and reads 0.",
                            simulation->candidates->status.signals[index].name);
    if (plan->scale.min_limit == plan->scale.max_limit)
        simulation_note(simulation, "min_limit equals max_limit, so no policy can move the limit.");
    simulation->caveat =
        "These figures are simulated. They compare policies on a model, and do not "
        "predict your server.";
    charts[LIMIT_CHART].lines[REFERENCE_LINE].label = "clairvoyant";
    charts[SIGNAL_CHART].title = "True signal, in percent of busy";
    charts[SIGNAL_CHART].busy = 100;
    charts[LOAD_CHART].title = "Load, in percent of capacity";
    charts[LOAD_CHART].lines[REFERENCE_LINE].label = "foreground";
}

static int simulate(struct simulation *simulation)
{
    struct plan plan;
    int code = make_plan(simulation, &plan);

    if (code)
        return code;
    struct conditions *conditions = make_conditions(simulation, &plan);
    if (!conditions)
        return command_fail(EXIT_REFUSED, "out of memory");
    const struct run run = {&plan.scenario, plan.scale, conditions, (size_t)plan.ticks};
    double *share = simulation_figure(
        simulation,
        (struct figure){"share", "WORK",
                        "Work done, as a share of what a clairvoyant limit does without "
                        "passing busy. More than 100% is bought with harm.",
                        true});
    double *harm = simulation_figure(
        simulation,
        (struct figure){"harm", "HARM",
                        "Foreground requests that met a signal above busy, and would not "
                        "have at min_limit.",
                        true});
    for (size_t index = 0; index < simulation->candidate_count; index++) {
        struct server server = {&plan.scenario, plan.scale};

        run_server(simulation, &plan, &run, index, &server);
        share[index] = server_share(&server);
        harm[index] = server_harm(&server);
        simulation->charts[SIGNAL_CHART].lines[index].label = simulation->candidates[index].label;
    }
    free(conditions);
    describe(simulation, &plan);
    return EXIT_OK;
}

static int run_simulate(const struct arguments *arguments)
{
    struct table table = {{"SCENARIO", "WHAT HAPPENS"}};

    if (!arguments->options[SCENARIO] || strcmp(arguments->options[SCENARIO], "list") != 0)
        return simulation_main(arguments, simulate);
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++) {
        table_add(&table, scenario->name);
        table_add(&table, scenario->summary);
    }
    table_print(&table);
    return EXIT_OK;
}

const struct command simulate_command = {
    .name = "simulate",
    .summary = "Let a monitor pace a job on a model server, and score it.",
    .details =
        "The model is scaled to the monitor's busy and bounds. It changes nothing, and treats a\n"
        "monitor that is off or observing as enforcing.\n\n"
        "WORK is a share of what a clairvoyant limit gets done without passing busy. HARM is the\n"
        "share of requests that met a signal above busy, and would not have at min_limit.\n\n"
        "`fixed` is the best fixed limit, and `on-off` the best rule that runs at one limit under "
        "a\n"
        "threshold and at min_limit over it. Each is tuned with hindsight, to at most 3% harm.\n",
    .options =
        {
            SIMULATION_OPTIONS("fixed, on-off, "),
            [SCENARIO] = {"scenario", 0, "NAME", "daily by default; `list` shows them"},
            [SEED] = {"seed", 0, "N", "of the load and the noise; 1 by default"},
            [CAPACITY] = {"capacity", 0, "N", "the limit that alone fills it; 1.25 x max_limit"},
            [NOISE] = {"noise", 0, "X", "a reading's relative error, such as 0.2"},
            [DELAY] = {"delay", 0, "TICKS", "how late a reading comes"},
            [WINDOW] = {"window", 0, "TICKS", "over how many a reading is averaged"},
            [SCRAPE] = {"scrape", 0, "TICKS", "between new readings; the last repeats"},
            [AGES] = {"ages", 0, NULL, "tell the monitor how old each reading is"},
            [TICKS] = {"ticks", 0, "N", "how long to run; 3600 by default"},
            [INTERVAL] = {"interval", 0, "DURATION", "between ticks; 1s by default"},
            [TRACE] = {"trace", 0, "FILE", "the load: CSV of time, and demand or load"},
        },
    .run = run_simulate,
};
