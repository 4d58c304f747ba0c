#include "story.h"

#include "edits.h"
#include "latencies.h"
#include "migration.h"
#include "rehearsal.h"

#include <inttypes.h>
#include <stdlib.h>

static bool play_on_stores(struct stage *stage, double seconds)
{
    struct calibration *speed = &stage->speed;
    double paced_rate = 0;

    screen_say(STYLE_PLAIN,
               "A daemon moves its orders to a new SQLite store while clients read and write "
               "them. Requests should take under %g ms.",
               LATENCY_BOUND_MS);
    speed->load.wave_seconds = seconds / (REHEARSAL_WAVES + MIGRATION_WAVES);
    if (!calibrate(speed, &stage->backfill, REHEARSAL_WAVES * speed->load.wave_seconds,
                   stage->error) ||
        !edits_begin(&stage->config, speed, stage->error))
        return false;
    screen_say(STYLE_PLAIN,
               "This machine can answer about %.0f requests or copy %.0f rows a second. The "
               "rehearsal's table has %" PRId64 " orders.",
               speed->load.capacity, speed->copy_capacity, speed->load.rows);

    bool played = daemon_open(&stage->daemon, stage->error) && rehearsal_play(stage, &paced_rate) &&
                  migration_play(stage, paced_rate);
    daemon_close(&stage->daemon);
    return played;
}

bool story_play(double seconds, struct tidegate_error *error)
{
    struct stage stage = {.error = error};
    struct store *old_store = &stage.stores[SIDE_OLD];
    struct store *new_store = &stage.stores[SIDE_NEW];

    stage.backfill = (struct backfill){old_store, new_store};
    bool played = store_open(old_store, SIDE_OLD, error) &&
                  store_open(new_store, SIDE_NEW, error) && play_on_stores(&stage, seconds);
    free(stage.ledger.balances);
    store_close(new_store);
    store_close(old_store);
    return played;
}
