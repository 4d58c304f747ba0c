/* What `replay` and `simulate` share: the candidates, their figures and their charts. */
#ifndef CLI_SIMULATE_SIMULATION_H
#define CLI_SIMULATE_SIMULATION_H

#include "simulate/candidate.h"
#include "simulate/chart.h"
#include "simulate/model/baselines.h"
#include "simulate/recording_options.h"

enum {
    CANDIDATES_MAX = 2,
    REFERENCE_LINE = CANDIDATES_MAX,
    FIGURES_MAX = 7,
    NOTES_MAX = 12,
};

enum simulation_option {
    SIMULATION_CONFIG,
    SIMULATION_MONITOR,
    SIMULATION_COMPARE,
    SIMULATION_REPORT,
    SIMULATION_JSON,
    SIMULATION_RECORDING,
    SIMULATION_OPTION_COUNT = SIMULATION_RECORDING + RECORDING_OPTION_COUNT,
};

#define SIMULATION_OPTIONS(others)                                                                 \
    [SIMULATION_CONFIG] = CONFIG_OPTION,                                                           \
    [SIMULATION_MONITOR] = {"monitor", 'm', "NAME", "which one, if the file has several"},         \
    [SIMULATION_COMPARE] = {"compare", 0, "OTHER",                                                 \
                            others "a policy (a name or a .so), or a file"},                       \
    [SIMULATION_REPORT] = {"report", 'o', "FILE.html", "write a report with charts"},              \
    [SIMULATION_JSON] = {"json", 0, NULL, "print JSON"}, RECORDING_OPTIONS(SIMULATION_RECORDING)

enum simulation_chart {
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
    double values[CANDIDATES_MAX];
};

struct simulation {
    const struct arguments *arguments;
    struct candidate candidates[CANDIDATES_MAX];
    size_t candidate_count;
    enum baseline_kind
        baseline; /* what the second candidate is; BASELINE_COUNT for a policy or none */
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

/* Reads the fields that the recording has been told to want, and takes the axis from it. */
int simulation_read(struct simulation *, const char *path);

void simulation_note(struct simulation *, const char *format, ...) TIDEGATE_PRINTF(2, 3);

/* Returns its values, to be filled in. */
double *simulation_figure(struct simulation *, struct figure);

#endif
