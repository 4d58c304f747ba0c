/* How soon a cut-over gate drops hopeless targets, and how many others it drops by mistake. */
#include "bench.h"
#include "lag_series.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SEEDS = 50, /* for each course, noise and amplitude */
};

static const double amplitudes[] = {0, 0.01, 0.05, 0.1, 0.2, 0.5};

static int by_value(const void *first, const void *second)
{
    double one = *(const double *)first;
    double other = *(const double *)second;

    return (one > other) - (one < other);
}

/* Prints one cell, and adds the targets that were dropped to `dropped`, by noise. */
static void play_cell(struct tidegate *library, enum course course, double amplitude, int *dropped)
{
    static unsigned seed;
    double windows[SEEDS * NOISE_COUNT];
    size_t count = 0;
    int drops = 0;

    for (; count < sizeof windows / sizeof *windows; count++) {
        enum noise noise = (enum noise)(count % NOISE_COUNT);

        windows[count] = series_play(library, (struct series){course, noise, amplitude, seed++});
        bench_require(!isnan(windows[count]), "playing a series");
        drops += isfinite(windows[count]) != 0;
        dropped[noise] += isfinite(windows[count]) != 0;
    }
    qsort(windows, count, sizeof *windows, by_value);
    if (course >= CLOSING_FAST)
        printf(" %15d", drops);
    else
        printf("  %4.1f %4.1f %4.1f", windows[count / 2], windows[count * 9 / 10],
               windows[count - 1]);
}

bool bench_giving_up(void)
{
    const size_t levels = sizeof amplitudes / sizeof *amplitudes;
    const int played = (int)levels * SEEDS * NOISE_COUNT * (COURSE_COUNT - CLOSING_FAST);
    struct bench_file file = bench_file_of(SERIES_CONFIG);
    struct tidegate *library = bench_open(file.path);
    int dropped[2][NOISE_COUNT] = {{0}};
    int mistakes = 0;

    printf("Giving up, on %d series a cell. Hopeless: windows until dropped (median, 90th "
           "percentile, most).\nCatching up: how many were dropped.\n%-20s",
           SEEDS * NOISE_COUNT, "noise");
    for (size_t level = 0; level < levels; level++)
        printf(" %14g%%", 100 * amplitudes[level]);
    for (enum course course = 0; course < COURSE_COUNT; course++) {
        printf("\n%-20s", course_names[course]);
        for (size_t level = 0; level < levels; level++)
            play_cell(library, course, amplitudes[level], dropped[course >= CLOSING_FAST]);
    }
    printf("\nmistakes by noise:");
    for (enum noise noise = 0; noise < NOISE_COUNT; noise++) {
        printf(" %s %d;", noise_names[noise], dropped[1][noise]);
        mistakes += dropped[1][noise];
    }
    bool passed = mistakes * 200 <= played;
    printf("\n%d mistakes in %d, at most 1 in 200: %s\n\n", mistakes, played,
           passed ? "ok" : "FAILED");
    tidegate_close(library);
    unlink(file.path);
    return passed;
}
