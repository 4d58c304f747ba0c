/* `./run picture`: runs the demo's SQLite server and its backfill under `adaptive`, and draws the
 * measured load, latency and limit as SVG. The load and the settings are the demo's. */
#include "migration/edits.h"
#include "migration/failure.h"
#include "migration/harness.h"
#include "migration/latencies.h"
#include "migration/workspace.h"
#include "simulate/chart.h"

#include <stdlib.h>

enum {
    WAVES = 2,
    WAVE_SECONDS = 18,
    POINTS_PER_WAVE = 60,

    /* In pixels. */
    PLOT_HEIGHT = 110,
    PANEL_HEIGHT = PLOT_HEIGHT + 66,
};

enum {
    LOAD,
    LATENCY,
    LIMIT,
    PANELS,
};

/* A panel's colour is that of its line's place in the chart. */
static struct chart charts[PANELS] = {
    [LOAD] = {"Load: client requests a second", .lines[LOAD].label = "load"},
    [LATENCY] = {"Latency of those requests: p99, in ms", .lines[LATENCY].label = "latency"},
    [LIMIT] = {"Limit that tidegate gives the backfill: thousand rows a second",
               .lines[LIMIT].label = "limit"},
};

static const struct time_axis axis = {0, INT64_C(1000) * WAVES *WAVE_SECONDS};

/* An image cannot see the theme of its page, so each colour reads on both white and black. */
static const char style[] =
    "text{font:14px sans-serif;fill:#768390}.title{font-size:16px;font-weight:bold}\n"
    "path{fill:none;stroke:currentColor}.grid{color:#768390;opacity:.25}\n"
    ".mean{stroke-width:2.2;stroke-linejoin:round;stroke-linecap:round}\n"
    ".c0{color:#3585e0}.c1{color:#cc6d12}.c2{color:#23995a}\n"
    ".busy{color:#e5484d;stroke-width:1.5;stroke-dasharray:6 4}.key{fill:#e5484d}\n";

static void add_sample(const struct sample *sample)
{
    const double values[PANELS] = {sample->requests, sample->p99, (double)sample->limit / 1000};
    int64_t at = axis.end * sample->number / WAVES / POINTS_PER_WAVE;

    for (int panel = 0; panel < PANELS; panel++)
        chart_add(&charts[panel].lines[panel], &axis, at, values[panel]);
}

static bool serve(struct harness *harness)
{
    struct server server = {
        .waves = WAVES,
        .samples_per_wave = POINTS_PER_WAVE,
        .daemon = &harness->daemon,
        .stores = harness->stores,
        .backfill = &harness->backfill,
        .expected = &harness->expected,
        .shape = &harness->speed.load,
    };
    const struct outcome *outcome = server.outcomes;

    if (!server_start(&server, harness->error))
        return false;
    for (struct message message; feed_read(&server.feed, &message);)
        if (message.sample.number)
            add_sample(&message.sample);
    if (!server_finish(&server, harness->error))
        return false;
    printf("%zu requests had a p99 of %.1f ms, beside a backfill of %.0f rows a second\n",
           outcome->requests, outcome->p99, outcome->rows_per_second);
    return !outcome->ran_out_of_rows || failure(harness->error, "the backfill ran out of rows");
}

static bool configure(struct harness *harness)
{
    struct config *config = &harness->config;

    if (!edits_begin(config, &harness->speed, harness->error))
        return false;
    /* As they stand once the demo has swapped to adaptive. */
    config->is_adaptive = true;
    config->max_limit *= 3;
    charts[LATENCY].busy = config->busy = LATENCY_BOUND_MS / 2;
    return config_save(config, harness->error);
}

static bool measure(struct tidegate_error *error)
{
    struct harness harness = {
        .speed.load.wave_seconds = WAVE_SECONDS, .daemon.changes = -1, .error = error};
    struct store *from = &harness.stores[SIDE_OLD];
    struct store *to = &harness.stores[SIDE_NEW];

    harness.backfill = (struct backfill){from, to};
    /* The table is sized for a longer run, since this one has no spell at a low fixed limit. */
    bool measured =
        store_open(from, SIDE_OLD, error) && store_open(to, SIDE_NEW, error) &&
        calibrate(&harness.speed, &harness.backfill, 1.3 * WAVES * WAVE_SECONDS, error) &&
        expected_reset(&harness.expected, harness.speed.load.rows, error) && configure(&harness) &&
        daemon_open(&harness.daemon, error) && serve(&harness);
    daemon_close(&harness.daemon);
    free(harness.expected.balances);
    store_close(to);
    store_close(from);
    return measured;
}

static void draw_panel(FILE *out, const struct chart *chart, int top)
{
    fprintf(out, "<g transform=\"translate(0 %d)\">\n", top);
    fprintf(out, "<text class=\"title\" x=\"%d\" y=\"-4\">%s%s</text>\n", CHART_LEFT, chart->title,
            chart_cuts_peaks(chart) ? " (peaks are cut off)" : "");
    if (chart->busy > 0)
        fprintf(out,
                "<path class=\"busy\" d=\"M%d -9h26\"/>"
                "<text class=\"key\" x=\"%d\" y=\"-4\">busy = %g ms</text>\n",
                CHART_WIDTH - 156, CHART_WIDTH - 122, chart->busy);
    chart_write_plot(out, chart, &axis, PLOT_HEIGHT);
    fputs("</g>\n", out);
}

static bool draw(const char *path, struct tidegate_error *error)
{
    FILE *out = fopen(path, "we");

    if (!out)
        return failure(error, "cannot write %s: %m", path);
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" width=\"800\" "
            "role=\"img\">\n<title>Load, latency and limit in a measured run</title>\n"
            "<style>\n%s</style>\n",
            CHART_WIDTH, PANELS * PANEL_HEIGHT, style);
    for (int panel = 0; panel < PANELS; panel++)
        draw_panel(out, &charts[panel], 24 + panel * PANEL_HEIGHT);
    fputs("</svg>\n", out);
    bool is_written = !ferror(out);
    return (!fclose(out) && is_written) || failure(error, "cannot write %s: %m", path);
}

int main(int argc, char **argv)
{
    struct tidegate_error error = {0};

    if (argc != 2 || *argv[1] != '/') {
        fputs("Usage: draw_picture /ABSOLUTE/PATH.svg\n", stderr);
        return EXIT_FAILURE;
    }
    char *folder = workspace_enter(&error);
    bool measured = folder && measure(&error);
    if (folder && workspace_remove(folder, &error) && measured && draw(argv[1], &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "draw_picture: %s\n", error.message);
    return EXIT_FAILURE;
}
