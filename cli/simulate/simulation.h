/* What `replay` and `simulate` share: the policies on trial, their figures and their charts. */
#ifndef CLI_SIMULATE_SIMULATION_H
#define CLI_SIMULATE_SIMULATION_H

#include "simulate/candidate.h"
#include "simulate/chart.h"
#include "simulate/model/rivals.h"
#include "simulate/recording.h"

enum {
    CONTENDERS_MAX = 2,
    REFERENCE_LINE = CONTENDERS_MAX,
    FIGURES_MAX = 7,
    NOTES_MAX = 12,
};

enum trial_option {
    TRIAL_CONFIG,
    TRIAL_MONITOR,
    TRIAL_COMPARE,
    TRIAL_REPORT,
    TRIAL_JSON,
    TRIAL_DECIMAL,
    TRIAL_TIME_UNIT,
    TRIAL_COLUMN,
    TRIAL_WHERE,
    TRIAL_OPTION_COUNT,
};

#define TRIAL_OPTIONS(others)                                                                      \
    [TRIAL_CONFIG] = CONFIG_OPTION,                                                                \
    [TRIAL_MONITOR] = {"monitor", 'm', "NAME", "which one, if the file has several"},              \
    [TRIAL_COMPARE] = {"compare", 0, "OTHER", others "a policy (a name or a .so), or a file"},     \
    [TRIAL_REPORT] = {"report", 'o', "FILE.html", "write a report with charts"},                   \
    [TRIAL_JSON] = {"json", 0, NULL, "print JSON"},                                                \
    [TRIAL_DECIMAL] = {"decimal", 0, "point|comma",                                                \
                       "the CSV's decimal mark, where it is unclear"},                             \
    [TRIAL_TIME_UNIT] = {"time-unit", 0, "s|ms",                                                   \
                         "of its numeric times; by default, by their size"},                       \
    [TRIAL_COLUMN] = {"column", 0, "[SIGNAL=]NAME", "take a reading from this column; repeatable", \
                      .repeats = true},                                                            \
    [TRIAL_WHERE] = {"where", 0, "NAME=VALUE", "keep only these rows or series; repeatable",       \
                     .repeats = true}

enum trial_chart {
    LIMIT_CHART,
    SIGNAL_CHART,
    LOAD_CHART,
    CHART_COUNT,
};

struct figure {
    const char *key;
    const char *heading;
    const char *meaning;
    bool is_share;
    double values[CONTENDERS_MAX];
};

struct trial {
    const struct arguments *arguments;
    struct contender contenders[CONTENDERS_MAX];
    size_t contender_count;
    enum rival_kind rival; /* what the second contender is; RIVAL_COUNT for a policy or none */
    struct recording recording;

    char subject[1024]; /* what the monitor was run on */
    const char *caveat;
    char notes[NOTES_MAX][256];
    size_t note_count;
    struct figure figures[FIGURES_MAX];
    size_t figure_count;
    struct time_axis axis;
    struct chart charts[CHART_COUNT];
};

/* Loads the contenders, lets `run` tick them, and reports. Both return an exit code. */
int trial_main(const struct arguments *, int (*run)(struct trial *));

/* Reads the fields that the recording has been told to want, and takes the axis from it. */
int trial_read(struct trial *, const char *path);

/* Refuses a recording for lack of what `lack` says, and lists the columns to choose from. */
int trial_lacks(const struct trial *, const char *path, const char *lack, const char *column);

void trial_note(struct trial *, const char *format, ...) TIDEGATE_PRINTF(2, 3);

/* Returns its values, to be filled in. */
double *trial_figure(struct trial *, struct figure);

#endif
