#include "demo.h"

#include "comparison.h"
#include "edits.h"
#include "latencies.h"
#include "migration.h"

#include <inttypes.h>
#include <stdlib.h>

static bool run_on_stores(struct harness *harness, double seconds)
{
    struct calibration *speed = &harness->speed;
    double paced_rate = 0;

    screen_say(STYLE_PLAIN,
               "A daemon moves its orders to a new SQLite store while clients read and write "
               "them. Requests should take under %g ms.",
               LATENCY_BOUND_MS);
    speed->load.wave_seconds = seconds / (COMPARISON_WAVES + MIGRATION_WAVES);
    if (!calibrate(speed, &harness->backfill, COMPARISON_WAVES * speed->load.wave_seconds,
                   harness->error) ||
        !edits_begin(&harness->config, speed, harness->error))
        return false;
    screen_say(STYLE_PLAIN,
               "This machine can answer about %.0f requests or copy %.0f rows a second. The "
               "rehearsal's table has %" PRId64 " orders.",
               speed->load.capacity, speed->copy_capacity, speed->load.rows);

    bool succeeded = daemon_open(&harness->daemon, harness->error) &&
                     comparison_run(harness, &paced_rate) && migration_run(harness, paced_rate);
    daemon_close(&harness->daemon);
    return succeeded;
}

bool demo_run(double seconds, struct tidegate_error *error)
{
    struct harness harness = {.error = error};
    struct store *old_store = &harness.stores[SIDE_OLD];
    struct store *new_store = &harness.stores[SIDE_NEW];

    harness.backfill = (struct backfill){old_store, new_store};
    bool succeeded = store_open(old_store, SIDE_OLD, error) &&
                     store_open(new_store, SIDE_NEW, error) && run_on_stores(&harness, seconds);
    free(harness.expected.balances);
    store_close(new_store);
    store_close(old_store);
    return succeeded;
}
