#include "simulate/simulation.h"

#include "output/timestamp.h"
#include "util/number.h"

#include <stdarg.h>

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

static void add_note(void *simulation, const char *text)
{
    simulation_note(simulation, "%s", text);
}

int simulation_read(struct simulation *simulation, const char *path)
{
    struct recording *recording = &simulation->recording;

    recording->monitor = simulation->candidates->name;
    int code = recording_load(recording, simulation->arguments, SIMULATION_RECORDING, path);
    if (code)
        return code;
    simulation->axis = (struct time_axis){recording_time(recording, 0),
                                          recording_time(recording, recording->row_count - 1)};
    recording_describe(recording, add_note, simulation);
    note_longest_gap(simulation);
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
