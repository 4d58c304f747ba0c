#include "monitor/cadence.h"

#include "monitor/arithmetic.h"
#include "monitor/tuning.h"

/* The slowest scrape in common use, at a tick a second. It is assumed until a signal has moved. */
static const double slowest_scrape = 60;

/* In gaps between samples. */
static const double overdue_after = 1.5;

/* The first gap starts with the monitor and not with a scrape, so it tells nothing. */
enum {
    SAMPLES_TO_KNOW = 3
};

/* No gap is shorter than the scrape, but a signal that stands still makes longer ones. So the
 * estimate falls at once and rises by steps. */
static void learn_gap(struct cadence *cadence, bool is_timed)
{
    if (cadence->samples >= SAMPLES_TO_KNOW)
        cadence->usual_gap = smaller(cadence->age, 3 * cadence->usual_gap);
    else if (++cadence->samples == SAMPLES_TO_KNOW || is_timed)
        cadence->usual_gap = is_timed ? cadence->age : smaller(cadence->age, 2 * slowest_scrape);
    else
        cadence->usual_gap = slowest_scrape;
    cadence->age = 0;
}

static bool fell_overdue_unseen(struct cadence *cadence,
                                const struct tidegate_signal_sample *sample)
{
    if (sample->is_new && !cadence->has_missed_ticks)
        cadence->replaced_at_age = cadence->given_age;
    cadence->has_missed_ticks &= !sample->is_new;
    cadence->given_age = sample->age;
    return cadence->has_missed_ticks && sample->is_timed &&
           (double)sample->age > overdue_after * (double)cadence->replaced_at_age;
}

struct news cadence_hear(struct cadence *cadence, const struct tidegate_signal_sample *sample)
{
    bool has_repeated = !sample->is_new || cadence->age > 0;
    bool is_blind = has_repeated && !sample->is_timed && cadence->samples < SAMPLES_TO_KNOW;
    bool is_overdue = fell_overdue_unseen(cadence, sample);

    cadence->age++;
    if (sample->is_new || !cadence->samples)
        learn_gap(cadence, sample->is_timed);

    struct news news = {
        .period = larger(cadence->usual_gap, smaller(cadence->age * STILL_SHARE, slowest_scrape)),
        .weight = cadence->age == 0,
        .is_blind = is_blind,
        .is_overdue = is_overdue || cadence->age >= overdue_after * cadence->usual_gap,
    };

    news.slowness = news.period > 1 ? quick_log(news.period) : 0;
    if (news.is_overdue && !sample->is_timed)
        news.weight = 1 / news.period;
    return news;
}
