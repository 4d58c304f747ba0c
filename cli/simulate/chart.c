#include "simulate/chart.h"

#include "util/number.h"
#include "util/text.h"

#include <math.h>
#include <sys/param.h>

enum {
    LEFT = CHART_LEFT,
    TOP = 10,
    WIDTH = 2 * CHART_SLICES,
    FIGURE_HEIGHT = 200,
    BUSY_MULTIPLE_MAX = 3,
};

/* The vertical axis, from 0 to `steps` times `step`. */
struct value_axis {
    double step;
    int steps;
    int height; /* in pixels */
};

void html_write_text(FILE *out, const char *text)
{
    char printable[2048];

    text_printable(printable, sizeof printable, text);
    for (text = printable; *text; text++) {
        if (*text == '<' || *text == '>' || *text == '&' || *text == '"' || *text == '\'')
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

static double progress(const struct time_axis *axis, int64_t at)
{
    return (double)(at - axis->start) / (double)(axis->end - axis->start);
}

void chart_add(struct chart_line *line, const struct time_axis *axis, int64_t at, double value)
{
    struct slice *slice = &line->slices[lround(progress(axis, at) * (CHART_SLICES - 1))];

    if (value < 0) {
        slice->has_gap = true;
        return;
    }
    value = MIN(value, 1e300);
    slice->least = slice->count ? MIN(slice->least, value) : value;
    slice->most = MAX(slice->most, value);
    slice->mean += (value - slice->mean) / ++slice->count;
}

static double highest(const struct chart *chart)
{
    double most = 0;

    for (size_t line = 0; line < CHART_LINES_MAX; line++)
        for (size_t index = 0; chart->lines[line].label && index < CHART_SLICES; index++)
            most = MAX(most, chart->lines[line].slices[index].most);
    return most;
}

/* 1, 2 or 5 times a power of ten. */
static double round_step(double least)
{
    double step = pow(10, floor(log10(least)));

    if (least <= 2 * step)
        return least <= step ? step : 2 * step;
    return least <= 5 * step ? 5 * step : 10 * step;
}

static int64_t time_step(int64_t span)
{
    static const int seconds[] = {1, 5, 10, 30, 60, 300, 600, 1800, 3600, 10800, 21600, 43200};

    for (size_t index = 0; index < sizeof seconds / sizeof *seconds; index++)
        if (span <= INT64_C(8000) * seconds[index])
            return INT64_C(1000) * seconds[index];
    return 86400000 * (int64_t)round_step(MAX((double)span / 8 / 86400000, 1));
}

static double x_of(int slice)
{
    return LEFT + (double)WIDTH * slice / (CHART_SLICES - 1);
}

static double y_of(double value, const struct value_axis *values)
{
    return TOP + values->height * (1 - MIN(value / (values->steps * values->step), 1));
}

static void write_level(FILE *out, const char *class, double y)
{
    fprintf(out, "<path class=\"%s\" d=\"M%d %.1fh%d\"/>\n", class, LEFT, y, WIDTH);
}

static void write_axes(FILE *out, const struct time_axis *axis, const struct value_axis *values)
{
    int64_t span = axis->end - axis->start;

    for (int index = 0; index <= values->steps; index++) {
        double y = y_of(index * values->step, values);

        write_level(out, "grid", y);
        fprintf(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n", LEFT - 6, y + 4,
                index * values->step);
    }
    for (int64_t since = 0; since <= span; since += time_step(span))
        fprintf(out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                LEFT + WIDTH * progress(axis, axis->start + since), TOP + values->height + 18,
                duration_format(since).text);
}

static void write_line(FILE *out, const struct chart_line *line, size_t colour,
                       const struct value_axis *values)
{
    bool is_joined = false;

    fprintf(out, "<path class=\"range c%zu\" d=\"", colour);
    for (int index = 0; index < CHART_SLICES; index++)
        if (line->slices[index].most > line->slices[index].least)
            fprintf(out, "M%.1f %.1fV%.1f", x_of(index), y_of(line->slices[index].least, values),
                    y_of(line->slices[index].most, values));
    fprintf(out, "\"/>\n<path class=\"mean c%zu\" d=\"", colour);
    for (int index = 0; index < CHART_SLICES; index++) {
        const struct slice *slice = &line->slices[index];

        if (slice->count)
            fprintf(out, is_joined ? "L%.1f %.1f" : "M%.1f %.1fh0", x_of(index),
                    y_of(slice->mean, values));
        is_joined = slice->count || (is_joined && !slice->has_gap);
    }
    fputs("\"/>\n", out);
}

static void write_caption(FILE *out, const struct chart *chart, bool is_cut)
{
    fputs("<figcaption><b>", out);
    html_write_text(out, chart->title);
    fputs(is_cut ? "</b> (peaks are cut off)" : "</b>", out);
    for (size_t line = 0; line < CHART_LINES_MAX; line++) {
        if (!chart->lines[line].label)
            continue;
        fprintf(out, " <span><i class=\"c%zu\"></i>", line);
        html_write_text(out, chart->lines[line].label);
        fputs("</span>", out);
    }
    fputs(chart->busy > 0 ? " <span><i class=\"busy\"></i>busy</span>" : "", out);
    fputs("</figcaption>\n", out);
}

static struct value_axis fit_values(const struct chart *chart, int height)
{
    double most = highest(chart);
    double shown = most > 0 ? most : 1;

    if (chart->busy > 0)
        shown = MIN(MAX(most, 1.1 * chart->busy), BUSY_MULTIPLE_MAX * chart->busy);
    shown = MIN(MAX(shown, 1e-300), 1e300);
    double step = round_step(shown / 6);
    return (struct value_axis){step, (int)ceil(shown / step), height};
}

bool chart_cuts_peaks(const struct chart *chart)
{
    struct value_axis values = fit_values(chart, 0);

    return highest(chart) > values.steps * values.step;
}

void chart_write_plot(FILE *out, const struct chart *chart, const struct time_axis *axis,
                      int height)
{
    struct value_axis values = fit_values(chart, height);

    write_axes(out, axis, &values);
    for (size_t line = CHART_LINES_MAX; line--;)
        if (chart->lines[line].label)
            write_line(out, &chart->lines[line], line, &values);
    if (chart->busy > 0)
        write_level(out, "busy", y_of(chart->busy, &values));
}

void chart_write(FILE *out, const struct chart *chart, const struct time_axis *axis)
{
    fputs("<figure>\n", out);
    write_caption(out, chart, chart_cuts_peaks(chart));
    fprintf(out, "<div><svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"", CHART_WIDTH,
            TOP + FIGURE_HEIGHT + 26);
    html_write_text(out, chart->title);
    fputs("\">\n", out);
    chart_write_plot(out, chart, axis, FIGURE_HEIGHT);
    fputs("</svg></div>\n</figure>\n", out);
}
