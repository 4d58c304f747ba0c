#include "monitor/quota.h"

#include "monitor/arithmetic.h"
#include "monitor/tuning.h"

/* As with a loop's margin, the faster of two jobs aims lower, and gives way until they are level.
 */
static double aim_of(const struct quota *quota, const struct job *job)
{
    return QUOTA_AIM - QUOTA_AIM_HEIGHT * quick_log(1 + quota->work / job->floor);
}

static void measure(struct quota *quota, double use, double work)
{
    double weight = quota->trusted_for ? QUOTA_RATE : 1;

    blend(&quota->use, smaller(use, MOST_QUOTA_USE), weight);
    blend(&quota->work, smaller(work, 1e19), weight);
    /* This charges all the use to the job, so a step that is sized by it cannot overshoot. */
    quota->capacity = larger(QUOTA_CAPACITY_KEPT * quota->capacity,
                             quota->work / larger(quota->use, LEAST_QUOTA_USE));
    quota->trusted_for = QUOTA_MEMORY;
}

double quota_limit(struct quota *quota, struct tidegate_reading use, struct tidegate_reading used,
                   const struct job *job)
{
    if (use.known)
        measure(quota, use.value, used.known ? used.value : job->applied);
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
