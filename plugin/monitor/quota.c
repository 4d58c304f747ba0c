#include "monitor/quota.h"

#include "monitor/arithmetic.h"
#include "monitor/tuning.h"

/* As with a loop's margin, the faster of two jobs aims lower, until both are level. */
static double aim_of(const struct quota *quota, const struct job *job)
{
    return QUOTA_AIM - QUOTA_AIM_HEIGHT * quick_log(1 + quota->work / job->floor);
}

/* Whether `capacity` is too high: the use fell with the work, but far more than it predicts. Either
 * the work has become dearer, or the job reports no `used` and never reached its limit. */
static bool is_overrated(const struct quota *quota, double use, double work)
{
    double fall = quota->use - use;

    return work < quota->work / 2 && fall > QUOTA_CLEAR_FALL &&
           fall * quota->capacity > 2 * (quota->work - work);
}

static void measure(struct quota *quota, double use, double work)
{
    double weight = quota->trusted_for ? QUOTA_RATE : 1;
    /* A sudden low reading may be wild, so it is believed in full only when a second follows. */
    double least = quota->trusted_for ? smaller(quota->use, quota->last) - QUOTA_LONE_ROOM : 0;

    quota->capacity *= is_overrated(quota, use, work) ? 0.5 : QUOTA_CAPACITY_KEPT;
    blend(&quota->use, clamp(use, least, MOST_QUOTA_USE), weight);
    blend(&quota->work, work, weight);
    /* Charging the foreground's use to the job too underestimates the capacity, so a step that is
     * sized by it cannot overshoot. */
    quota->capacity = larger(quota->capacity, quota->work / larger(quota->use, LEAST_QUOTA_USE));
    quota->last = use;
    quota->trusted_for = QUOTA_MEMORY;
}

/* The applied limit stands in for a `used` that is missing or too high to believe. */
static double work_done(const struct quota *quota, struct tidegate_reading used,
                        const struct job *job)
{
    double most = MOST_QUOTA_WORK * larger(job->applied, quota->work);

    return used.known && used.value <= smaller(most, 1e19) ? used.value : job->applied;
}

/* A reading repeats if ticks are shorter than the quota's period, or it is scraped. The room that
 * it shows must not be spent again at each tick, so a repeat counts only when trust runs out. */
static bool repeats_room(const struct quota *quota, double use)
{
    return use == quota->last && use < QUOTA_AIM && quota->trusted_for > 1;
}

double quota_limit(struct quota *quota, struct tidegate_reading use, struct tidegate_reading used,
                   const struct job *job)
{
    if (use.known && !repeats_room(quota, use.value))
        measure(quota, use.value, work_done(quota, used, job));
    else if (quota->trusted_for)
        quota->trusted_for--;
    /* The average would take several ticks to show what a fall in demand has freed. So lower it
     * now, but not below the last reading. */
    if (job->freed > QUOTA_CLEAR_FALL * quota->capacity && quota->capacity > 0)
        quota->use = larger(quota->use - (1 - QUOTA_RATE) * job->freed / quota->capacity,
                            smaller(quota->use, quota->last));
    if (!quota->trusted_for)
        return INFINITY;

    double room = aim_of(quota, job) - quota->use;
    double fitting = quota->work + room * quota->capacity;

    /* A job that rests, or is slow while there is room, keeps its limit, which the caller does not
     * let rise. One that is slow with no room may be starved, and still takes what clients need. */
    if (job->is_short && (used.value == 0 || room > 0))
        return INFINITY;
    if (!use.known)
        return room > 0 ? job->applied : smaller(fitting, job->applied);
    if (quota->use < LEAST_QUOTA_USE)
        return INFINITY;
    /* A job that always does somewhat less than its limit would never rise by `fitting`, which
     * starts from its work. So while there is room, the limit also creeps up from where it is. */
    return room > 0 ? larger(fitting, job->applied * (1 + QUOTA_CREEP * room)) : fitting;
}

bool quota_explains_stalls(struct quota *quota, double worst)
{
    bool is_stalled = worst >= 1;

    /* A stall is judged by its first fresh reading, since the cut that follows frees the quota. */
    if (quota->trusted_for == QUOTA_MEMORY) {
        if (is_stalled && !quota->was_stalled)
            quota->is_to_blame = larger(quota->use, quota->last) > QUOTA_BLAMED;
        quota->was_stalled = is_stalled;
    } else if (!quota->trusted_for) {
        quota->is_to_blame = false;
    }
    /* A stall that is little over `busy` harms only some of its tick's requests. */
    blend(&quota->harm, is_stalled ? clamp((worst - 1) / 4, 0.25, 1) : 0, HARM_RATE);
    return quota->is_to_blame && quota->harm < QUOTA_HARM_BUDGET;
}
