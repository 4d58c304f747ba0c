#include "results.h"

#include "latencies.h"
#include "screen.h"

/* Beyond this, a run has not kept its p99 within the bound. */
#define SHARE_ALLOWED_OVER 0.01

static bool kept_bound(const struct outcome *outcome)
{
    return outcome->share_over_bound <= SHARE_ALLOWED_OVER;
}

static void print_row(const char *name, const struct outcome *outcome)
{
    screen_say(kept_bound(outcome) ? STYLE_GOOD : STYLE_BAD, "%-11s %7.0f %7.1f %9.1f%%", name,
               outcome->rows_per_second, outcome->p99, 100 * outcome->share_over_bound);
}

void results_print(const struct results *runs)
{
    screen_say(STYLE_HEADING, "Measured on the same wave of %zu requests", runs->low.requests);
    screen_say(STYLE_HEADING, "%-11s %7s %7s over %2.0f ms", "limit", "rows/s", "p99 ms",
               LATENCY_BOUND_MS);
    print_row("classic", &runs->classic);
    print_row("adaptive", &runs->adaptive);
    print_row("fixed low", &runs->low);
    print_row("fixed equal", &runs->equal);
    screen_end_line();
    if (runs->equal.ran_out_of_rows)
        screen_say(STYLE_NOTE, "The backfill ran out of rows, so these runs do not compare.");
    else if (runs->low.rows_per_second > 0)
        screen_say(STYLE_PLAIN,
                   "Untuned, adaptive copied %.1f times as fast as the low limit. Its p99 was %.1f "
                   "ms, against "
                   "%.1f ms under a fixed limit at its own mean rate.",
                   runs->adaptive.rows_per_second / runs->low.rows_per_second, runs->adaptive.p99,
                   runs->equal.p99);
    if (!kept_bound(&runs->adaptive) || !kept_bound(&runs->low))
        screen_say(STYLE_NOTE, "The adaptive or the low run missed the bound. Other work on this "
                               "machine, or a very short run, can cause that.");
}
