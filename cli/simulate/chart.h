/* Lines over time, in a fixed amount of memory, drawn as SVG. */
#ifndef CLI_SIMULATE_CHART_H
#define CLI_SIMULATE_CHART_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    CHART_SLICES = 420,
    CHART_LINES_MAX = 3,
    /* In pixels. */
    CHART_LEFT = 60,
    CHART_WIDTH = CHART_LEFT + 2 * CHART_SLICES + 24,
};

struct slice {
    double least;
    double most;
    double mean;
    uint32_t count;
    bool has_gap;
};

/* Its place in the chart sets its colour. The last is for a reference. */
struct chart_line {
    const char *label; /* NULL if it is not drawn */
    struct slice slices[CHART_SLICES];
};

struct chart {
    const char *title; /* NULL if it is not drawn */
    double busy;       /* marked if above 0, and then the axis ends at a few times it */
    struct chart_line lines[CHART_LINES_MAX];
};

struct time_axis {
    int64_t start;
    int64_t end; /* after the start */
};

/* A negative value is a gap. */
void chart_add(struct chart_line *, const struct time_axis *, int64_t at, double value);

/* An HTML figure, with its title and legend. */
void chart_write(FILE *, const struct chart *, const struct time_axis *);

/* Only the axes and lines, as SVG elements. The caller styles the classes grid, mean, range, busy
 * and c0 to c2. */
void chart_write_plot(FILE *, const struct chart *, const struct time_axis *, int height);

/* Whether some value lies above the top of the axis. */
bool chart_cuts_peaks(const struct chart *);

/* As one printable line, with its markup escaped. */
void html_write_text(FILE *, const char *text);

#endif
