#include "gate/cutover/lag_tracker.h"

/* A gap in the readings shorter than this share of the window does not end a spell: short spells
 * show little through noise. */
static const double brief_gap = 1.0 / 16;

void chase_follow(struct chase *chase, const struct target_reading *target, bool throttled,
                  double elapsed, double window)
{
    bool is_endless = target->lag == LAG_ENDLESS;

    if (target->standing == STANDING_READY ||
        (target->standing == STANDING_LAGGING && is_endless != chase->is_endless))
        *chase = (struct chase){.is_endless = is_endless};
    if (target->standing != STANDING_LAGGING || throttled) {
        chase->is_running = false;
        chase->was_held |= throttled || target->standing == STANDING_UNHYDRATED;
        chase->paused_for += elapsed;
        return;
    }

    if (!chase->trend.count && !is_endless)
        chase->first_lag = (int64_t)target->lag;
    double lag =
        is_endless ? -target->endless_frontier : (double)((int64_t)target->lag - chase->first_lag);
    /* A fall while the target was only out of sight is still progress. */
    bool rose_unseen = chase->paused_for + elapsed > brief_gap * window &&
                       lag + chase->shift > chase->trend.last_lag;
    bool opens_spell = !chase->is_running && (chase->was_held || rose_unseen);
    if (opens_spell)
        chase->shift = chase->trend.last_lag - lag;
    trend_add(&chase->trend, chase->is_running ? elapsed : 0, lag + chase->shift, opens_spell,
              window);
    chase->is_running = true;
    chase->was_held = false;
    chase->paused_for = 0;
}
