#include "rehearsal.h"

#include "comparison.h"
#include "edits.h"
#include "failure.h"

#include <math.h>
#include <string.h>

static bool run_paced(struct stage *stage, struct comparison *runs)
{
    struct tidegate_status before = daemon_status(&stage->daemon);

    screen_title("Rehearsal, paced: the limit follows the requests' latency");
    if (!stage_run_twice(stage, WAVES_PER_POLICY, &runs->classic, &runs->adaptive))
        return false;
    struct tidegate_status after = daemon_status(&stage->daemon);
    if (after.failed_reloads == before.failed_reloads)
        return failure(stage->error, "the broken file was not refused");
    if (!strcmp(after.plugin, before.plugin))
        return failure(stage->error, "the policy was not swapped");
    return true;
}

static bool run_fixed(struct stage *stage, const char *title, double rate, struct outcome *outcome)
{
    screen_title(title);
    return edits_fix_limit(&stage->config, llround(fmax(1, rate)), stage->error) &&
           stage_take_edit(stage) && stage_run(stage, 1, outcome);
}

/* Measured, since a figure from calibration is not safe on a machine whose speed varies. */
static double paced_rate_at_peaks(const struct stage *stage)
{
    return (double)stage->copied_at_peaks / (WAVES_PER_POLICY * stage->speed.load.wave_seconds / 3);
}

bool rehearsal_play(struct stage *stage, double *paced_rate)
{
    struct comparison runs;

    if (!ledger_reset(&stage->ledger, stage->speed.load.rows, stage->error) ||
        !run_paced(stage, &runs) ||
        !run_fixed(stage,
                   "Rehearsal, fixed low: the rate that adaptive found room for at the peaks",
                   paced_rate_at_peaks(stage), &runs.low) ||
        !run_fixed(stage, "Rehearsal, fixed equal: a limit that copies as much as adaptive did",
                   runs.adaptive.rows_per_second, &runs.equal))
        return false;
    screen_end_line();
    comparison_print(&runs);
    *paced_rate = runs.adaptive.rows_per_second;
    return (runs.classic.requests + runs.adaptive.requests == PACED_WAVES * runs.low.requests &&
            runs.equal.requests == runs.low.requests) ||
           failure(stage->error, "the runs did not answer the same requests");
}
