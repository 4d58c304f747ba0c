#include "edits.h"

#include "latencies.h"
#include "screen.h"
#include "server.h"

#include <inttypes.h>
#include <math.h>

enum {
    RAISE_AFTER = 2, /* early, or the first ceiling would set the paced mean */
    MISSPELL_AFTER = SAMPLES_PER_WAVE + 4,
    SWAP_AFTER = WAVES_PER_POLICY * SAMPLES_PER_WAVE,
    WRITES_OF_LAG = 10,
};

bool edits_begin(struct config *config, const struct calibration *speed,
                 struct tidegate_error *error)
{
    *config = (struct config){
        .is_paced = true,
        .limit = calibration_limit(speed, 0.15),
        .min_limit = calibration_limit(speed, 0.02),
        .max_limit = calibration_limit(speed, 0.3),
        .busy = LATENCY_BOUND_MS / 5, /* classic acts only once the signal has passed it */
        .ramp_up = calibration_limit(speed, 0.015),
        .ramp_down = calibration_limit(speed, 0.08),
        .ramp_down_key = "ramp_down",
    };
    return config_save(config, error);
}

bool edits_after_sample(struct config *config, int number, struct tidegate_error *error)
{
    switch (number) {
    case RAISE_AFTER:
        screen_say(STYLE_NOTE, "operator: raises max_limit");
        config->max_limit *= 3;
        break;
    case MISSPELL_AFTER:
        screen_say(STYLE_NOTE, "operator: misspells a key");
        config->ramp_down_key = "ramp_dwon";
        break;
    case SWAP_AFTER:
        config->is_adaptive = true;
        /* adaptive lets a few ticks in a hundred pass `busy`, and the bound allows one. */
        config->busy = LATENCY_BOUND_MS / 2;
        screen_say(STYLE_NOTE,
                   "operator: sets plugin = \"adaptive\" and busy = %g, and deletes the steps",
                   config->busy);
        break;
    default:
        return true;
    }
    return config_save(config, error);
}

bool edits_fix_limit(struct config *config, int64_t limit, struct tidegate_error *error)
{
    screen_say(STYLE_NOTE, "operator: sets enabled = false and limit = %" PRId64, limit);
    config->is_paced = false;
    config->limit = limit;
    return config_save(config, error);
}

bool edits_plan_migration(struct config *config, const struct load_shape *shape, double rate,
                          struct tidegate_error *error)
{
    config->is_paced = true;
    config->limit = llround(rate);
    /* Well above the rate of changes, so that the copy catches up however busy the machine is. */
    config->min_limit = llround(1.7 * CHANGES_PER_COPIED_ROW * rate);
    config->max_limit = llround(1.5 * rate);
    config->allowed_lag = WRITES_OF_LAG * shape->write_span;
    config->settle_ms = llround(1000 * shape->wave_seconds / SAMPLES_PER_WAVE);
    screen_say(STYLE_NOTE,
               "operator: sets enabled = true, min_limit = %" PRId64 " and allowed_lag = %" PRId64,
               config->min_limit, config->allowed_lag);
    return config_save(config, error);
}
