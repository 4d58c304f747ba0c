#include "migration.h"

#include "edits.h"

#include <inttypes.h>

static void print_outcome(const struct outcome *outcome)
{
    screen_title("Requests during the migration");
    screen_say(STYLE_HEADING, "%-9s %7s %7s %7s %7s", "clients", "by old", "by new", "queued",
               "refused");
    for (enum client client = 0; client < CLIENT_KINDS; client++) {
        const struct request_counts *counts = &outcome->counts[client];
        screen_say(STYLE_PLAIN, "%-9s %7" PRId64 " %7" PRId64 " %7" PRId64 " %7" PRId64,
                   client_name(client), counts->answered[SIDE_OLD], counts->answered[SIDE_NEW],
                   counts->queued, counts->refused);
    }
    screen_end_line();
    screen_say(STYLE_PLAIN, "Their p99 was %.1f ms, time in the queue included.", outcome->p99);
}

bool migration_run(struct harness *harness, double paced_rate)
{
    const struct load_shape *shape = &harness->speed.load;
    double rate = calibration_fit_migration(&harness->speed, paced_rate);
    struct outcome outcome;

    screen_title("Migration: a snapshot, the tail of changes, then the cut-over");
    screen_say(STYLE_PLAIN, "A fresh table has %" PRId64 " orders. Each write changes %" PRId64 ".",
               shape->rows, shape->write_span);
    if (!backfill_reset(&harness->backfill, shape->rows, harness->error) ||
        !expected_reset(&harness->expected, shape->rows, harness->error) ||
        !edits_plan_migration(&harness->config, shape, rate, harness->error) ||
        !harness_take_edit(harness) || !harness_run(harness, UNTIL_MIGRATED, &outcome))
        return false;
    print_outcome(&outcome);
    if (!expected_check(&harness->expected, &harness->stores[SIDE_NEW], harness->error))
        return false;
    screen_say(STYLE_GOOD,
               "Checked: all %" PRId64 " acknowledged writes are in the new store, once each.",
               harness->expected.writes);
    return true;
}
