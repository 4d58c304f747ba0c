#include "migration.h"

#include "edits.h"

#include <inttypes.h>

static void print_outcome(const struct outcome *outcome)
{
    screen_title("Requests during the migration");
    screen_say(STYLE_HEADING, "%-9s %7s %7s %7s %7s", "clients", "by old", "by new", "queued",
               "refused");
    for (enum client client = 0; client < CLIENT_KINDS; client++) {
        const struct tally *tally = &outcome->tallies[client];
        screen_say(STYLE_PLAIN, "%-9s %7" PRId64 " %7" PRId64 " %7" PRId64 " %7" PRId64,
                   client_name(client), tally->answered[SIDE_OLD], tally->answered[SIDE_NEW],
                   tally->queued, tally->refused);
    }
    screen_end_line();
    screen_say(STYLE_PLAIN, "Their p99 was %.1f ms, time in the queue included.", outcome->p99);
}

bool migration_play(struct stage *stage, double paced_rate)
{
    const struct load_shape *shape = &stage->speed.load;
    double rate = calibration_fit_migration(&stage->speed, paced_rate);
    struct outcome outcome;

    screen_title("Migration: a snapshot, the tail of changes, then the cut-over");
    screen_say(STYLE_PLAIN, "A fresh table has %" PRId64 " orders. Each write changes %" PRId64 ".",
               shape->rows, shape->write_span);
    if (!backfill_reset(&stage->backfill, shape->rows, stage->error) ||
        !ledger_reset(&stage->ledger, shape->rows, stage->error) ||
        !edits_plan_migration(&stage->config, shape, rate, stage->error) ||
        !stage_take_edit(stage) || !stage_run(stage, UNTIL_MIGRATED, &outcome))
        return false;
    print_outcome(&outcome);
    if (!ledger_check(&stage->ledger, &stage->stores[SIDE_NEW], stage->error))
        return false;
    screen_say(STYLE_GOOD,
               "Checked: all %" PRId64 " acknowledged writes are in the new store, once each.",
               stage->ledger.writes);
    return true;
}
