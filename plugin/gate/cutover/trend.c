#include "gate/cutover/trend.h"

#include <math.h>
#include <string.h>

enum {
    STEPS_MIN = 8,
    FORECAST_POINTS = 16,
};

/* In standard errors. A wrong rollback costs more than a late one, so weak evidence of a fall is
 * enough to go on, and giving up takes strong evidence. */
static const double weak_evidence = 1;
static const double strong_evidence = 2.5;
static const double change_of_course = 5;
/* Added to `strong_evidence` over one window, where slow noise passes for a trend. It fades
 * quickly. */
static const double short_span_margin = 10;

/* A fall that would reach the goal within this many windows must be ruled out before giving up.
 * The default deadline is as many. */
static const double horizon = 24;

static void merge(struct trend_point *point, const struct trend_point *other)
{
    point->weight += other->weight;
    double share = (double)other->weight / point->weight;
    point->time += (other->time - point->time) * share;
    point->lag += (other->lag - point->lag) * share;
}

/* Drops a segment that is down to one point, and so has no slope. Otherwise joins the two
 * neighbours that hold the fewest samples for their age, so older history is kept at a lower
 * resolution. */
static void compact(struct trend *trend, double window)
{
    struct trend_point *points = trend->points;
    size_t spare = 0;
    double least = INFINITY;

    for (size_t index = 1; index < trend->count && least > 0; index++) {
        const struct trend_point *before = &points[index - 1];
        double coarseness =
            (before->weight + points[index].weight) / (trend->counted - before->time + window);

        if (points[index].starts_segment && before->starts_segment) {
            least = 0;
            spare = index - 1;
        } else if (!points[index].starts_segment && coarseness < least) {
            least = coarseness;
            spare = index;
        }
    }
    if (!points[spare].starts_segment)
        merge(&points[spare - 1], &points[spare]);
    trend->count--;
    memmove(points + spare, points + spare + 1, (trend->count - spare) * sizeof *points);
}

void trend_add(struct trend *trend, double elapsed, double lag, bool starts_segment, double window)
{
    trend->counted += elapsed;
    if (lag < trend->last_lag && !starts_segment)
        trend->fell_at = trend->counted;
    trend->last_lag = lag;
    if (trend->count == TREND_POINTS)
        compact(trend, window);
    trend->points[trend->count] =
        (struct trend_point){trend->counted, lag, 1, starts_segment || !trend->count};
    trend->count++;
}

/* Writes each point's distance from its segment's centre, and returns the number of segments. */
static size_t centre_segments(const struct trend_point *points, size_t count,
                              struct trend_point *centred)
{
    size_t segments = 0;

    for (size_t first = 0; first < count; segments++) {
        struct trend_point centre = points[first];
        size_t end = first + 1;

        while (end < count && !points[end].starts_segment)
            merge(&centre, &points[end++]);
        for (; first < end; first++)
            centred[first] =
                (struct trend_point){points[first].time - centre.time,
                                     points[first].lag - centre.lag, points[first].weight};
    }
    return segments;
}

/* The residuals' variance, scaled up for their lag-1 autocorrelation, since correlated points carry
 * less information than independent ones. The estimate of it is corrected for few points. */
static double noise_variance(const struct trend_point *centred, size_t count, size_t segments,
                             double per_ms)
{
    double squares = 0;
    double lagged_products = 0;
    double previous = 0;

    for (size_t index = 0; index < count; index++) {
        double residual =
            (centred[index].lag - per_ms * centred[index].time) * sqrtf(centred[index].weight);
        squares += residual * residual;
        lagged_products += residual * previous;
        previous = residual;
    }
    if (count <= segments + 1 || squares <= 0)
        return 0;
    double autocorrelation =
        fmin(fmax(lagged_products / squares + (double)(segments + 1) / (double)count, 0), 0.95);
    return squares / (double)(count - segments - 1) * (1 + autocorrelation) / (1 - autocorrelation);
}

static struct slope fit_newest(const struct trend *trend, size_t count)
{
    count = count < trend->count ? count : trend->count;
    const struct trend_point *points = trend->points + trend->count - count;
    struct trend_point centred[TREND_POINTS];
    struct trend_point mean = {0};
    size_t segments = centre_segments(points, count, centred);
    double time_variance = 0;
    double covariance = 0;

    for (size_t index = 0; index < count; index++) {
        merge(&mean, &points[index]);
        time_variance += centred[index].weight * centred[index].time * centred[index].time;
        covariance += centred[index].weight * centred[index].time * centred[index].lag;
    }
    if (time_variance <= 0)
        return (struct slope){0};
    double per_ms = covariance / time_variance;
    return (struct slope){true, per_ms,
                          sqrt(noise_variance(centred, count, segments, per_ms) / time_variance),
                          mean.lag};
}

/* How many of the newest points cover `span`, and enough steps that chance cannot explain them. */
static size_t points_over(const struct trend *trend, double span)
{
    size_t count = 1;

    for (size_t steps = 0; count < trend->count; count++) {
        const struct trend_point *oldest = &trend->points[trend->count - count];

        if (steps >= STEPS_MIN && oldest->time <= trend->counted - span)
            break;
        steps += !oldest->starts_segment;
    }
    return count;
}

static struct slope fit_last(const struct trend *trend, double span)
{
    return fit_newest(trend, points_over(trend, span));
}

struct slope trend_lately(const struct trend *trend)
{
    return fit_newest(trend, FORECAST_POINTS);
}

static bool falls(struct slope slope, double errors)
{
    return slope.per_ms < -errors * slope.error;
}

static bool never_fell(const struct trend *trend, double window)
{
    double steps_began = trend->points[trend->count - points_over(trend, 0)].time;

    return trend->fell_at <= fmin(trend->counted - window, steps_began);
}

/* A lag that never fell over a whole window is hopeless, and one that has lately been falling is
 * not. Otherwise this fits a line over the last window, and doubles the span until one of two
 * things shows: the lag falls, or its slope is too flat, even allowing for noise, to reach `goal`
 * within `horizon` windows. If the history ends first, the gate keeps waiting. */
bool trend_is_hopeless(const struct trend *trend, double window, double goal)
{
    if (trend->counted < window)
        return false;
    if (never_fell(trend, window))
        return true;
    if (falls(fit_last(trend, window / 8), strong_evidence) ||
        falls(fit_last(trend, window / 2), weak_evidence))
        return false;
    struct slope whole = fit_newest(trend, TREND_POINTS);

    for (int doublings = 0;; doublings++) {
        double span = ldexp(window, doublings);
        struct slope slope = fit_last(trend, span);
        double margin =
            strong_evidence + short_span_margin * pow(window / fmin(span, trend->counted), 3);
        double useful = fmin(goal - slope.mean_lag, 0) / (horizon * window);
        /* A target that was catching up has to be shown to have left that course too. */
        bool keeps_course = falls(whole, weak_evidence) &&
                            slope.per_ms - change_of_course * slope.error < whole.per_ms;

        if (!slope.known || falls(slope, weak_evidence))
            return false;
        if (!keeps_course && slope.per_ms - margin * slope.error >= useful)
            return true;
        if (span >= trend->counted)
            return false;
    }
}
