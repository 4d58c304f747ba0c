#include "comparison.h"

#include "edits.h"
#include "failure.h"
#include "results.h"

#include <math.h>
#include <string.h>

static bool run_paced(struct harness *harness, struct results *runs)
{
    struct tidegate_status before = daemon_status(&harness->daemon);

    screen_title("Rehearsal, paced: the limit follows the requests' latency");
    if (!harness_run_twice(harness, WAVES_PER_POLICY, &runs->classic, &runs->adaptive))
        return false;
    struct tidegate_status after = daemon_status(&harness->daemon);
    if (after.failed_reloads == before.failed_reloads)
        return failure(harness->error, "the broken file was not refused");
    if (!strcmp(after.plugin, before.plugin))
        return failure(harness->error, "the policy was not swapped");
    return true;
}

static bool run_fixed(struct harness *harness, const char *title, double rate,
                      struct outcome *outcome)
{
    screen_title(title);
    return edits_fix_limit(&harness->config, llround(fmax(1, rate)), harness->error) &&
           harness_take_edit(harness) && harness_run(harness, 1, outcome);
}

/* Measured, since a figure from calibration is not safe on a machine whose speed varies. */
static double paced_rate_at_peaks(const struct harness *harness)
{
    return (double)harness->copied_at_peaks /
           (WAVES_PER_POLICY * harness->speed.load.wave_seconds / 3);
}

bool comparison_run(struct harness *harness, double *paced_rate)
{
    struct results runs;

    if (!expected_reset(&harness->expected, harness->speed.load.rows, harness->error) ||
        !run_paced(harness, &runs) ||
        !run_fixed(harness,
                   "Rehearsal, fixed low: the rate that adaptive found room for at the peaks",
                   paced_rate_at_peaks(harness), &runs.low) ||
        !run_fixed(harness, "Rehearsal, fixed equal: a limit that copies as much as adaptive did",
                   runs.adaptive.rows_per_second, &runs.equal))
        return false;
    screen_end_line();
    results_print(&runs);
    *paced_rate = runs.adaptive.rows_per_second;
    return (runs.classic.requests + runs.adaptive.requests == PACED_WAVES * runs.low.requests &&
            runs.equal.requests == runs.low.requests) ||
           failure(harness->error, "the runs did not answer the same requests");
}
