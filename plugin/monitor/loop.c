#include "monitor/loop.h"

#include "monitor/arithmetic.h"
#include "monitor/tuning.h"

void loop_restart(struct loop *loop, double limit)
{
    loop->base = limit;
    loop->climb = 0;
}

static double inertia_of(const struct loop *loop, bool is_backlog, struct news news)
{
    double inertia = loop->profile.inertia;

    return is_backlog ? larger(inertia, quick_log(1 + BACKLOG_TICKS / news.period)) : inertia;
}

/* The margin covers what the signal hides and how far it strays, and grows while there is harm.
 *
 * It also grows with the job's own limit. Of two jobs on one server, the faster then aims lower and
 * gives way until they are level, as in Swift congestion control. And a job near its floor has
 * almost none, so a signal that is mostly base latency does not hold it there. */
static double margin_of(const struct loop *loop, bool is_backlog, struct news news,
                        const struct job *job)
{
    const struct profile *profile = &loop->profile;
    double inertia = loop->inertia;
    double height = quick_log(1 + loop->base / job->floor);
    double harm = profile->harm * (1 - job->relief);
    double lasting = profile->offset * inertia;
    /* A backlog that runs empty wastes the server, so it is held high however much it flickers. */
    double margin = is_backlog ? MARGIN_BACKLOG + MARGIN_BACKLOG_OFFSET * lasting +
                                     MARGIN_BACKLOG_PERIOD * news.slowness
                               : MARGIN_SWING * profile->swing + MARGIN_PERIOD * news.slowness +
                                     MARGIN_INERTIA * inertia + MARGIN_OFFSET * lasting;

    /* A height of 5, about 150 times the floor, leaves it as it is. */
    margin *= height / (height + HALF_HEIGHT) * (1 + HALF_HEIGHT / 5);
    margin += MARGIN_HARM * harm * harm;
    return smaller(margin, -profile_level(LOWEST_AIM));
}

/* One wild reading counts for little, and a second is believed. A scraped one cannot wait. */
static double believed_error(struct loop *loop, double error, struct news news)
{
    double before = loop->last_error;

    loop->last_error = error;
    if (news.period >= 2)
        return error;
    return clamp(error, smaller(before, 0) - LONE_ROOM,
                 before < LONE_AFTER ? LONE_ERROR : INFINITY);
}

static void remember_error(struct loop *loop, double error, struct news news, const struct job *job)
{
    bool may_rise = loop->governs && !job->is_short && !job->is_at_ceiling;
    bool has_room = loop->recent_error < 0 && error < CLIMB_ENDS * profile_noise(&loop->profile);

    blend(&loop->recent_error, error,
          news.weight * RECENT_RATE * (1 + RECENT_RATE_PERIOD * news.slowness));
    loop->has_met_aim |= error > 0;
    if (may_rise && !job->is_at_floor && loop->has_met_aim && loop->climb < LONG_CLIMB)
        profile_note_error(&loop->profile, error, news);
    loop->climb = may_rise && has_room ? loop->climb + news.weight : 0;
}

/* Overload that lasts, straight after much room, means that the limit outran a late signal. */
static void grow_wary(struct loop *loop, double error, struct news news, const struct job *job)
{
    bool is_far = error < -FAR_ROOM && loop->recent_error < 0;

    blend(&loop->far_room, is_far, news.weight * FAR_ROOM_RATE);
    /* A rise in demand is cause enough. */
    if (job->is_unsettled)
        loop->far_room = 0;
    blend(&loop->wariness, 0, news.weight * WARINESS_FADE * (1 + WARINESS_PERIOD * news.slowness));
    loop->overloaded_for = loop->last_error > loop->margin ? loop->overloaded_for + news.weight : 0;
    loop->wariness += news.weight * WARINESS * loop->far_room *
                      clamp(loop->overloaded_for - WARY_AFTER, 0, 2) /
                      (1 + WARY_SATURATES * loop->wariness);
}

/* How often the signal has lately been far over `busy`, where 1 is as often as it may be. A host
 * that times its samples has measured them itself, so its spikes are more surely stalls. */
static double spikiness(const struct loop *loop, const struct job *job)
{
    return loop->profile.spikes * (1 - job->relief) /
           (loop->is_timed ? TIMED_SPIKE_BUDGET : SPIKE_BUDGET);
}

static void follow_work(struct loop *loop, struct news news, const struct job *job)
{
    /* Work that is not running says nothing of what the limit should be. */
    if (!job->is_short)
        blend(&loop->base, job->applied, 1 / loop->delay);
    loop->base = clamp(loop->base + job->freed, loop->base / 4, loop->base * 2);
    /* A signal that is flat until it stalls does not show the room, but the past does. */
    double known_room =
        EXPECTED_SHARE * job->expected / (1 + EXPECTED_SPIKES * spikiness(loop, job));
    /* So does the quota, and stalls that it explains are no reason to stay under its limit. */
    if (loop->last_error - loop->margin < QUOTA_FLAT_LEVEL)
        known_room = larger(known_room, job->unspent);
    if (loop->last_error < 0 && !job->is_short && loop->base < known_room)
        blend(&loop->base, known_room, EXPECTED_PULL * smaller(-loop->last_error, 1) / loop->delay);
    loop->base = clamp(loop->base, job->floor, job->floor + 1e4 * job->applied);

    blend(&loop->peak, loop->base, loop->base < loop->peak ? PEAK_FADE / news.period : 1);
    /* With no word of the work that was done, a peak may be a limit that the job never reached. */
    if (!job->reports_use)
        loop->peak = smaller(loop->peak, PEAK_KEPT * loop->base);
}

/* Errors within the noise get a small gain, and those that last a larger one: a surge of load, an
 * ebb that a clean signal shows, or a long climb. Wariness slows both directions alike, since any
 * difference would move the level that the loop settles at, and jobs would not share evenly. */
static double gain_for(const struct loop *loop, double error, struct news news,
                       const struct job *job)
{
    double inertia = loop->inertia;
    double noise = profile_noise(&loop->profile);
    double gain = quick_exp(GAIN_INERTIA * inertia + GAIN_PERIOD * news.slowness) /
                  (1 + GAIN_NOISE * noise) / (1 + loop->wariness);

    if (error > 0) {
        double surge = larger(loop->recent_error - SURGE_FROM * noise, 0);
        return gain * (FALL_GAIN + SURGE_GAIN * surge / (1 + SURGE_INERTIA * inertia * inertia));
    }
    /* A signal that is flat between stalls has room at most ticks, however often it stalls. This
     * replaces a smaller wariness, since the two together would stop the rise altogether. */
    double spikes = spikiness(loop, job);
    gain /= larger((1 + spikes * spikes * spikes) / (1 + loop->wariness), 1);
    double ebb = larger(-loop->recent_error - EBB_FROM * noise, 0);
    double climb = smaller(CLIMB_SQUARE * loop->climb * loop->climb, MOST_CLIMB_GAIN);
    return gain * (RISE_GAIN + (EBB_GAIN * ebb + climb) / (1 + EBB_WARY * loop->wariness));
}

/* A unit of work costs the same at any limit, so steps are sized by the most that has fitted. */
static double step_scale(const struct loop *loop, bool is_backlog, const struct job *job)
{
    /* In multiples of the base. A peak is trusted more if `used` showed that the job reached it. */
    double most_known = is_backlog ? INFINITY : MOST_KNOWN_PEAK;
    double most_peak = job->reports_use ? most_known : MOST_PEAK;

    return loop->base + PEAK_SHARE * smaller(loop->peak, most_peak * loop->base);
}

/* Updates what the loop knows of its signal, and gives the error to act on. */
static double judge(struct loop *loop, double share, bool is_backlog, struct news news,
                    const struct job *job)
{
    double level = profile_level(share);
    bool is_sample = news.weight > 0;

    if (is_sample)
        profile_measure(&loop->profile, level, news,
                        !job->is_short && share > 0 && share < MOST_TYPICAL);
    loop->inertia = inertia_of(loop, is_backlog, news);
    loop->margin = margin_of(loop, is_backlog, news, job);
    loop->delay = news.period * LEAST_DELAY * quick_exp(loop->inertia);

    double error =
        is_sample ? believed_error(loop, level + loop->margin, news) : level + loop->margin;
    /* Between a replica's reports its backlog seems to grow, so single readings say little. */
    double believed = (is_backlog ? loop->recent_error : error) - loop->margin;
    profile_note_harm(&loop->profile, believed, share, news,
                      !job->is_at_floor && !job->is_unsettled);
    if (is_sample) {
        remember_error(loop, error, news, job);
        grow_wary(loop, error, news, job);
    }
    return error;
}

/* A signal that has never moved allows only a slow rise to new heights. It does not slow the return
 * to one that it has already borne, after another signal has cut the limit. */
static double blind_limit(const struct loop *loop, const struct job *job)
{
    return larger(job->applied * BLIND_GROWTH, loop->borne);
}

double loop_decide(struct loop *loop, const struct tidegate_signal_sample *sample,
                   const struct job *job)
{
    double share = smaller(sample->reading.value / sample->busy, SWAMPED);

    if (!loop->cadence.samples)
        loop->profile = profile_start(profile_level(share));
    struct news news = cadence_hear(&loop->cadence, sample);
    double error = judge(loop, share, sample->is_backlog, news, job);

    loop->is_timed = sample->is_timed;
    loop->is_overdue = news.is_overdue && sample->is_timed;
    follow_work(loop, news, job);
    loop->borne = sample->is_new ? 0 : larger(loop->borne, smaller(loop->base, job->applied));
    /* Between scrapes the base moves too slowly to leave a limit that the job never reached. */
    if (news.weight > 0 && news.period >= 2 && share >= 2 && loop->overloaded_for <= 1)
        loop->base *= ONSET_KEPT;

    double step =
        step_scale(loop, sample->is_backlog, job) * gain_for(loop, error, news, job) * error;
    double limit = loop->base - step;

    return news.is_blind ? smaller(limit, blind_limit(loop, job)) : limit;
}
