#include "suggest/rule.h"

#include <math.h>
#include <stdlib.h>

enum {
    PEAK_PERCENTILE = 95,
    HOUR_MS = 60 * MINUTE_MS,
};

/* Minutes' levels, none of them 0. */
struct levels {
    double *values;
    size_t count;
};

/* What all of a signal's minutes show, with a job or without. */
struct survey {
    size_t by_job[TIDEGATE_JOB_STOPPED + 1];
    size_t limit_moves; /* from one minute to the next, while the job was unknown */
    double max;
    bool has_fractions;
};

static double value_of(short_reading reading)
{
    return reading_lengthen(reading).value;
}

static int compare_levels(const void *first, const void *second)
{
    return (*(const double *)first > *(const double *)second) -
           (*(const double *)first < *(const double *)second);
}

static void sort(struct levels *levels)
{
    qsort(levels->values, levels->count, sizeof *levels->values, compare_levels);
}

/* It rounds down, so that the highest minute is never the peak on its own. */
static double percentile(struct levels sorted, size_t percent)
{
    return sorted.values[(sorted.count - 1) * percent / 100];
}

static double outage_level(struct levels sorted)
{
    return OUTAGE_FACTOR * percentile(sorted, 67);
}

static struct levels up_to(struct levels sorted, double most)
{
    while (sorted.count && sorted.values[sorted.count - 1] > most)
        sorted.count--;
    return sorted;
}

static struct survey survey_minutes(const struct evidence *evidence, size_t signal)
{
    struct survey survey = {0};

    for (size_t index = 0; index < evidence->minute_count; index++) {
        const struct evidence_minute *minute = &evidence->minutes[index];
        const struct spread *spread = &minute->signals[signal];

        if (!reading_lengthen(spread->p90).known)
            continue;
        survey.by_job[minute->summary.job]++;
        survey.limit_moves += index && minute->summary.job == TIDEGATE_JOB_UNKNOWN &&
                              minute->summary.limit != minute[-1].summary.limit;
        survey.max = fmax(survey.max, value_of(spread->max));
        survey.has_fractions |=
            fmod(value_of(spread->median), 1) != 0 || fmod(value_of(spread->p90), 1) != 0;
    }
    return survey;
}

/* Sets the counts that depend on the job, and says whether enough minutes had none. */
static enum refusal choose_minutes(const struct survey *survey, struct suggestion *out)
{
    size_t idle = survey->by_job[TIDEGATE_JOB_IDLE];
    size_t unknown = survey->by_job[TIDEGATE_JOB_UNKNOWN];

    out->job_is_unknown = idle < SUGGESTION_MINUTES_MIN && unknown > 0;
    out->stopped = survey->by_job[TIDEGATE_JOB_STOPPED];
    out->with_job = survey->by_job[TIDEGATE_JOB_RAN] + (out->job_is_unknown ? 0 : unknown);
    out->read = idle + unknown + survey->by_job[TIDEGATE_JOB_RAN] + out->stopped;
    out->used = out->read - out->stopped - out->with_job;
    if (out->used < SUGGESTION_MINUTES_MIN)
        return survey->by_job[TIDEGATE_JOB_RAN] >= SUGGESTION_MINUTES_MIN ? REFUSAL_JOB_RAN
                                                                          : REFUSAL_TOO_LITTLE;
    /* With no job to steer, a limit settles at a bound. */
    return out->job_is_unknown && survey->limit_moves > out->used / 2 ? REFUSAL_LIMIT_MOVED
                                                                      : REFUSAL_NONE;
}

static bool has_no_job(const struct evidence_minute *minute, const struct suggestion *out)
{
    return minute->summary.job == TIDEGATE_JOB_IDLE ||
           (minute->summary.job == TIDEGATE_JOB_UNKNOWN && out->job_is_unknown);
}

static void collect_levels(const struct evidence *evidence, size_t signal, struct levels *jobless,
                           struct levels *all, struct suggestion *out)
{
    uint32_t hours = 0;

    for (size_t index = 0; index < evidence->minute_count; index++) {
        const struct evidence_minute *minute = &evidence->minutes[index];
        struct tidegate_reading level = reading_lengthen(minute->signals[signal].p90);

        if (level.value > 0 && minute->summary.job != TIDEGATE_JOB_STOPPED)
            all->values[all->count++] = level.value;
        if (!level.known || !has_no_job(minute, out))
            continue;
        hours |= 1U << ((uint64_t)minute->at / HOUR_MS % 24);
        if (level.value > 0)
            jobless->values[jobless->count++] = level.value;
    }
    out->hours = __builtin_popcount(hours);
    sort(jobless);
    sort(all);
}

/* A job only adds to a signal, so the minutes with one give an upper bound. That matters when the
 * job was paused because of an incident, and the minutes without it show little else. */
static enum refusal find_peak(struct levels jobless, struct levels all, struct suggestion *out)
{
    out->zero = out->used - jobless.count;
    out->used = jobless.count;
    /* What rises above 0 this seldom may be nothing but incidents. */
    if (3 * jobless.count < out->zero || (out->zero && jobless.count < SUGGESTION_MINUTES_MIN))
        return REFUSAL_ZERO;
    out->outage_level = fmin(outage_level(jobless), outage_level(all));
    out->peak_with_outages = percentile(jobless, PEAK_PERCENTILE);

    struct levels ordinary = up_to(jobless, out->outage_level);
    out->used = ordinary.count;
    out->outages = jobless.count - ordinary.count;
    if (ordinary.count < SUGGESTION_MINUTES_MIN)
        return REFUSAL_TOO_LITTLE;
    double own_peak = percentile(ordinary, PEAK_PERCENTILE);
    out->peak = fmin(own_peak, percentile(up_to(all, out->outage_level), PEAK_PERCENTILE));
    out->peak_is_of_all = out->peak < own_peak;
    out->quiet = percentile(ordinary, 100 - PEAK_PERCENTILE);
    out->typical = percentile(ordinary, 50);
    return REFUSAL_NONE;
}

/* Whether nine in ten of the minutes that were used read the peak's value throughout. */
static bool is_flat(const struct evidence *evidence, size_t signal, const struct suggestion *out)
{
    size_t still = 0;

    for (size_t index = 0; index < evidence->minute_count; index++) {
        const struct spread *spread = &evidence->minutes[index].signals[signal];

        still += has_no_job(&evidence->minutes[index], out) && spread->median == spread->p90 &&
                 value_of(spread->p90) == out->peak;
    }
    return 10 * still >= 9 * out->used;
}

static double to_three_digits(double value)
{
    return value_of(reading_shorten((struct tidegate_reading){true, value}));
}

static double to_two_digits(double value)
{
    double step = pow(10, floor(log10(value)) - 1);

    return to_three_digits(round(value / step) * step);
}

/* A signal that cannot reach its `busy` would leave the job unpaced. Its unit is not known, so one
 * that has never passed 1 or 100 is taken to end there. */
static double likely_ceiling(const struct survey *survey)
{
    if (survey->max <= 1 && survey->has_fractions)
        return 1;
    return survey->max <= 100 ? 100 : 0;
}

static enum refusal add_headroom(const struct survey *survey, struct tidegate_reading stop_at,
                                 struct suggestion *out)
{
    out->ceiling = likely_ceiling(survey);
    if (out->ceiling > 0 && out->peak >= 0.98 * out->ceiling)
        return REFUSAL_SATURATED;

    double under_ceiling = to_three_digits(out->peak + (out->ceiling - out->peak) / 4);
    double of_rise = (out->peak - out->quiet) / 4;
    out->headroom = of_rise > out->peak / 10 ? HEADROOM_OF_RISE : HEADROOM_TENTH;
    out->busy = to_two_digits(out->peak + fmax(of_rise, out->peak / 10));
    if (!survey->has_fractions && out->busy < out->peak + 1) {
        out->busy = out->peak + 1;
        out->headroom = HEADROOM_ONE_MORE;
    }
    if (out->ceiling > 0 && out->busy > under_ceiling) {
        out->busy = under_ceiling;
        out->headroom = HEADROOM_CEILING;
    }
    if (stop_at.known && out->busy > stop_at.value) {
        out->busy = stop_at.value;
        out->headroom = HEADROOM_STOP_AT;
    }
    return REFUSAL_NONE;
}

bool suggest_busy(const struct evidence *evidence, size_t signal, struct suggestion *out)
{
    const struct survey survey = survey_minutes(evidence, signal);

    *out = (struct suggestion){0};
    out->refusal = choose_minutes(&survey, out);
    if (out->refusal)
        return true;
    double *room = calloc(2 * out->read, sizeof *room);
    if (!room)
        return false;
    struct levels jobless = {room};
    struct levels all = {room + out->read};

    collect_levels(evidence, signal, &jobless, &all, out);
    out->refusal = find_peak(jobless, all, out);
    free(room);
    if (!out->refusal && is_flat(evidence, signal, out))
        out->refusal = REFUSAL_FLAT;
    if (!out->refusal)
        out->refusal = add_headroom(&survey, evidence->signals[signal].stop_at, out);
    return true;
}
