/* `tidegate replay`. */
#include "output/timestamp.h"
#include "simulate/driver.h"

#include <string.h>
#include <sys/param.h>

/* A candidate's share of the recording. */
struct player {
    struct candidate *candidate;
    size_t fields[TIDEGATE_SIGNALS_MAX + 1]; /* by signal */
    double busy_ticks;
    double busy_limit_sum;
};

/* Returns the worst signal as a multiple of its `busy`, or -1 if none but guards came. */
static double play(struct player *player, const struct recording *recording, size_t row)
{
    const struct tidegate_monitor_status *status = &player->candidate->status;
    struct tidegate_signal signals[TIDEGATE_SIGNALS_MAX + 1];
    const struct tidegate_readings readings = {
        .size = sizeof readings,
        .signal = recording_value(recording, row, FIELD_SIGNAL),
        .override = recording_value(recording, row, FIELD_OVERRIDE),
        .used = recording_value(recording, row, FIELD_USED),
        .demand = recording_value(recording, row, FIELD_DEMAND),
        .remaining = recording_value(recording, row, FIELD_REMAINING),
        .signal_count = status->signal_count,
        .signals = signals,
        .quota_use = recording_value(recording, row, FIELD_QUOTA_USE),
    };
    double worst = -1;

    for (size_t index = 0; index < status->signal_count; index++) {
        struct tidegate_reading reading = recording_value(recording, row, player->fields[index]);

        signals[index] = (struct tidegate_signal){status->signals[index].name, reading};
        if (reading.known && status->signals[index].busy > 0)
            worst = MAX(worst, reading.value / status->signals[index].busy);
    }
    candidate_tick(player->candidate, recording_time(recording, row), &readings);
    player->busy_ticks += worst >= 1;
    player->busy_limit_sum += worst >= 1 ? (double)player->candidate->limit : 0;
    return worst;
}

static void chart_field(struct simulation *simulation, enum simulation_chart chart,
                        enum reading_field field)
{
    const struct recording *recording = &simulation->recording;
    struct chart_line *line = &simulation->charts[chart].lines[REFERENCE_LINE];

    line->label = recording->has_values[field] ? "recorded" : NULL;
    for (size_t row = 0; line->label && row < recording->row_count; row++) {
        struct tidegate_reading reading = recording_value(recording, row, field);
        chart_add(line, &simulation->axis, recording_time(recording, row),
                  reading.known ? reading.value : -1);
    }
}

static void play_all(struct simulation *simulation, struct player *players)
{
    const struct recording *recording = &simulation->recording;
    const struct tidegate_monitor_status *first = &simulation->candidates->status;
    struct chart *signal = &simulation->charts[SIGNAL_CHART];

    signal->title = first->signal_count > 1 ? "Worst signal, in percent of its busy" : "Signal";
    signal->busy = first->signal_count > 1 ? 100 : first->signals->busy;
    signal->lines[REFERENCE_LINE].label = "recorded";
    for (size_t index = 0; index < simulation->candidate_count; index++) {
        for (size_t row = 0; row < recording->row_count; row++) {
            int64_t now = recording_time(recording, row);
            double worst = play(&players[index], recording, row);

            chart_add(&simulation->charts[LIMIT_CHART].lines[index], &simulation->axis, now,
                      (double)simulation->candidates[index].limit);
            if (!index)
                chart_add(&signal->lines[REFERENCE_LINE], &simulation->axis, now,
                          worst * signal->busy);
        }
    }
    chart_field(simulation, LIMIT_CHART, FIELD_LIMIT);
    chart_field(simulation, LOAD_CHART, FIELD_DEMAND);
    simulation->charts[LOAD_CHART].title = recording->has_values[FIELD_DEMAND] ? "Demand" : NULL;
}

static void describe(struct simulation *simulation, const struct player *players, const char *path)
{
    const struct recording *recording = &simulation->recording;
    double *busy = simulation_figure(
        simulation,
        (struct figure){"busy", "BUSY", "Ticks with a signal at or above its busy.", true});
    double *limit =
        simulation_figure(simulation, (struct figure){"limit_when_busy", "LIMIT WHEN BUSY",
                                                      "The mean limit on those ticks, or 0."});
    char columns[200] = "time";

    for (size_t index = 0; index < CANDIDATES_MAX; index++) {
        busy[index] = players[index].busy_ticks / (double)recording->row_count;
        limit[index] = players[index].busy_limit_sum / MAX(players[index].busy_ticks, 1);
    }
    for (size_t field = 0; field < recording->field_count; field++)
        if (recording->has_values[field])
            snprintf(columns + strlen(columns), sizeof columns - strlen(columns), ", %s",
                     recording->fields[field]);
    simulation_note(simulation, "Columns read: %s.", columns);
    snprintf(simulation->subject, sizeof simulation->subject, "from %s, in %.900s",
             timestamp(simulation->axis.start).text, strcmp(path, "-") ? path : "stdin");
    simulation->caveat =
        "A replay cannot show how the server would have answered: the readings stay as "
        "recorded, whatever the limit. To close the loop on a model, use simulate.";
}

static int replay(struct simulation *simulation)
{
    const char *path = simulation->arguments->operands[0];
    struct recording *recording = &simulation->recording;
    struct player players[CANDIDATES_MAX] = {{&simulation->candidates[0]},
                                             {&simulation->candidates[1]}};
    size_t signal_count = 0;

    if (simulation->baseline != BASELINE_COUNT)
        return command_misused(
            &replay_command, "%s is tuned on a model server, so only simulate can compare with it",
            simulation->candidates[1].label);
    recording_want_readings(recording);
    for (struct player *player = players; player < players + CANDIDATES_MAX; player++) {
        const struct tidegate_monitor_status *status = &player->candidate->status;

        for (size_t index = 0; index < status->signal_count; index++) {
            player->fields[index] = recording_want(recording, status->signals[index].name);
            signal_count += !recording->is_needed[player->fields[index]];
            recording->is_needed[player->fields[index]] = true;
        }
    }
    if (signal_count == 1)
        recording->sole_field = recording->fields[*players->fields];
    int code = simulation_read(simulation, path);
    code = code ? code : recording_require_values(recording, path);
    if (code)
        return code;
    play_all(simulation, players);
    describe(simulation, players, path);
    return EXIT_OK;
}

static int run_replay(const struct arguments *arguments)
{
    return simulation_main(arguments, replay);
}

const struct command replay_command = {
    .name = "replay",
    .operands = "RECORDING",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Run recorded readings through a monitor, and show what it would answer.",
    .details =
        "It cannot show how the server would have answered. It changes nothing, and treats a\n"
        "monitor that is off or observing as enforcing.\n\n"
        "A recording is the output of `tidegate history --json`, a Prometheus range, or CSV\n"
        "with a time and the monitor's signals, as from Grafana, `sadf -d` or psql. It may\n"
        "have override, used, demand, remaining, quota_use and limit too. - is stdin.\n",
    .options = {SIMULATION_OPTIONS("")},
    .run = run_replay,
};
