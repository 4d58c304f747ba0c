#include "timeline.h"

#include "latencies.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    BARS = 3,
    FIGURES_WIDTH = 47,
    NARROWEST_BAR = 3,
    WIDEST_BAR = 24,
};

/* With the space before it. 0 leaves the figures alone. */
static int bar_width(void)
{
    int width = (screen_columns() - FIGURES_WIDTH) / BARS;

    return width > NARROWEST_BAR ? MIN(width, WIDEST_BAR) : 0;
}

static void print_bar(enum style style, double share, int width)
{
    if (!width)
        return;
    putchar(' ');
    screen_bar(style, share, width - 1);
}

void timeline_print_heading(void)
{
    int width = bar_width();

    screen_say(STYLE_HEADING, "%5s %6s%*s %6s%*s %7s%*s %6s %6s %s", "time", "load/s", width, "",
               "p99 ms", width, "", "limit/s", width, "", "copied", "lag", "route");
}

void timeline_print(const struct calibration *speed, double seconds, const struct sample *sample)
{
    int width = bar_width();

    printf("%5.1f %6.0f", seconds, sample->requests);
    print_bar(STYLE_LOAD, sample->requests / speed->load.capacity / LOAD_PEAK, width);
    printf(" %6.1f", sample->p99);
    print_bar(sample->p99 > LATENCY_BOUND_MS ? STYLE_BAD : STYLE_GOOD,
              sample->p99 / LATENCY_BOUND_MS, width);
    printf(" %7lld", (long long)sample->limit);
    print_bar(STYLE_LIMIT, (double)sample->limit / speed->copy_capacity, width);
    printf(" %5.1f%%", 100 * (double)sample->copied / (double)speed->load.rows);
    printf(" %6lld %s", (long long)sample->lag, sample->route);
    screen_end_line();
}
