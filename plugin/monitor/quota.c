#include "monitor/quota.h"

#include "monitor/arithmetic.h"
#include "monitor/tuning.h"

/* As with a loop's margin, the faster of two jobs aims lower, and gives way until they are level.
 */
static double aim_of(const struct quota *quota, const struct job *job)
{
    return QUOTA_AIM - QUOTA_AIM_HEIGHT * quick_log(1 + quota->work / job->floor);
}

/* The use fell with the work, and far more than `capacity` says it should. The work has become
 * dearer, or the job never reached the limit that stood in for it. */
static bool is_overrated(const struct quota *quota, double use, double work)
{
    double fall = quota->use - use;

    return work < quota->work / 2 && fall > QUOTA_CLEAR_FALL &&
           fall * quota->capacity > 2 * (quota->work - work);
}

static void measure(struct quota *quota, double use, double work)
{
    double weight = quota->trusted_for ? QUOTA_RATE : 1;
    /* One low reading counts for little, and a second is believed. */
    double least = quota->trusted_for ? smaller(quota->use, quota->last) - QUOTA_LONE_ROOM : 0;

    quota->capacity *= is_overrated(quota, use, work) ? 0.5 : QUOTA_CAPACITY_KEPT;
    blend(&quota->use, clamp(use, least, MOST_QUOTA_USE), weight);
    blend(&quota->work, work, weight);
    /* This charges all the use to the job, so a step that is sized by it cannot overshoot. */
    quota->capacity = larger(quota->capacity, quota->work / larger(quota->use, LEAST_QUOTA_USE));
    quota->last = use;
    quota->trusted_for = QUOTA_MEMORY;
}

static double work_done(const struct quota *quota, struct tidegate_reading used,
                        const struct job *job)
{
    double most = MOST_QUOTA_WORK * larger(job->applied, quota->work);

    return used.known && used.value <= smaller(most, 1e19) ? used.value : job->applied;
}

/* A reading repeats if ticks are shorter than the quota's period, or it is scraped. Its room must
 * not be spent again at each tick. */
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
    /* A job that rests must not lose its limit. That cannot rise meanwhile. */
    if (!quota->trusted_for || job->is_short)
        return INFINITY;

    double room = aim_of(quota, job) - quota->use;
    double fitting = quota->work + room * quota->capacity;

    if (!use.known)
        return room > 0 ? job->applied : smaller(fitting, job->applied);
    if (quota->use < LEAST_QUOTA_USE)
        return INFINITY;
    /* The second is for a job that always does somewhat less than its limit. */
    return room > 0 ? larger(fitting, job->applied * (1 + QUOTA_CREEP * room)) : fitting;
}

bool quota_explains_stalls(struct quota *quota, bool is_stalled)
{
    /* A stall is judged by its first fresh reading, since the cut that follows frees the quota. */
    if (quota->trusted_for == QUOTA_MEMORY) {
        if (is_stalled && !quota->was_stalled)
            quota->is_to_blame = larger(quota->use, quota->last) > QUOTA_BLAMED;
        quota->was_stalled = is_stalled;
    } else if (!quota->trusted_for) {
        quota->is_to_blame = false;
    }
    blend(&quota->stalled, is_stalled, HARM_RATE);
    return quota->is_to_blame && quota->stalled < QUOTA_STALL_BUDGET;
}
