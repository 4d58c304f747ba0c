#include "gate/trend.h"

#include <math.h>
#include <string.h>

enum {
    FIT_POINTS_MIN = 8,
    FORECAST_POINTS = 16,
};

/* In standard errors. A mistaken rollback costs more than a late one, so doubt favours hope. */
static const double hint = 1;
static const double proof = 2.5;
static const double change_of_course = 6;
/* Added to `proof` over one window, where slow noise passes for a trend. It fades quickly. */
static const double early_doubt = 10;

/* A fall that would reach the goal within this many windows must be ruled out before giving up.
 * The default deadline is as many. */
static const double horizon = 24;

static void absorb(struct trend_point *point, const struct trend_point *other)
{
    point->weight += other->weight;
    point->splices += other->splices;
    double share = (double)other->weight / point->weight;
    point->time += (other->time - point->time) * share;
    point->lag += (other->lag - point->lag) * share;
}

/* Joins the two neighbours that are finest for their age, so the past blurs but never goes. */
static void make_room(struct trend *trend, double window)
{
    struct trend_point *points = trend->points;
    size_t finest = 0;
    double least = INFINITY;

    for (size_t index = 0; index + 1 < trend->count; index++) {
        double coarseness = (points[index].weight + points[index + 1].weight) /
                            (trend->counted - points[index].time + window);
        if (coarseness < least) {
            least = coarseness;
            finest = index;
        }
    }
    absorb(&points[finest], &points[finest + 1]);
    trend->count--;
    memmove(points + finest + 1, points + finest + 2, (trend->count - finest - 1) * sizeof *points);
}

void trend_add(struct trend *trend, double elapsed, double lag, double window)
{
    if (elapsed > 0) {
        double step = lag - trend->last_lag;
        trend->jitter += (step * step - trend->jitter) / ++trend->steps;
    }
    trend->counted += elapsed;
    if (lag < trend->last_lag)
        trend->fell_at = trend->counted;
    trend->last_lag = lag;
    if (trend->count == TREND_POINTS)
        make_room(trend, window);
    trend->points[trend->count++] = (struct trend_point){trend->counted, lag, 1, 0};
}

void trend_splice(struct trend *trend)
{
    if (trend->count)
        trend->points[trend->count - 1].splices++;
}

static struct slope fit_newest(const struct trend *trend, size_t count)
{
    count = count < trend->count ? count : trend->count;
    const struct trend_point *points = trend->points + trend->count - count;
    double spread = 0;
    double together = 0;

    if (count < 2)
        return (struct slope){0};
    struct trend_point centre = points[0];
    for (size_t index = 1; index < count; index++)
        absorb(&centre, &points[index]);
    for (size_t index = 0; index < count; index++) {
        double time = points[index].time - centre.time;
        spread += points[index].weight * time * time;
        together += points[index].weight * time * (points[index].lag - centre.lag);
    }
    if (spread <= 0)
        return (struct slope){0};

    struct slope slope = {.known = true, .per_ms = together / spread, .mean_lag = centre.lag};
    double scatter = 0;
    double echo = 0;
    double previous = 0;
    for (size_t index = 0; index < count; index++) {
        double line = centre.lag + slope.per_ms * (points[index].time - centre.time);
        double miss = (points[index].lag - line) * sqrt((double)points[index].weight);
        scatter += miss * miss;
        echo += miss * previous;
        previous = miss;
    }
    if (count > 2 && scatter > 0) {
        /* Noise in waves says less per point than fresh noise, and few points understate it. */
        double persistence = fmin(fmax(echo / scatter + 2 / (double)count, 0), 0.95);
        double length = trend->counted - points[0].time;
        slope.error =
            sqrt(scatter / (double)(count - 2) / spread * (1 + persistence) / (1 - persistence) +
                 centre.splices * trend->jitter / (length * length));
    }
    return slope;
}

static struct slope fit_last(const struct trend *trend, double span)
{
    size_t count = FIT_POINTS_MIN;

    while (count < trend->count && trend->points[trend->count - count].time > trend->counted - span)
        count++;
    return fit_newest(trend, count);
}

struct slope trend_lately(const struct trend *trend)
{
    return fit_newest(trend, FORECAST_POINTS);
}

static bool falls(struct slope slope, double errors)
{
    return slope.per_ms < -errors * slope.error;
}

/* Needs no statistics, as long as there are enough samples that chance does not explain it. */
static bool never_fell(const struct trend *trend, double window)
{
    size_t oldest = trend->count > FIT_POINTS_MIN ? trend->count - FIT_POINTS_MIN - 1 : 0;

    return trend->fell_at <= fmin(trend->counted - window, trend->points[oldest].time);
}

/* Looks ever further back, until the lag seems to fall or the noise could hide no useful fall. */
bool trend_is_hopeless(const struct trend *trend, double window, double goal)
{
    if (never_fell(trend, window))
        return true;
    if (trend->counted < window || falls(fit_last(trend, window / 8), proof) ||
 falls(fit_last(trend, window / 2), hint))
        return false;
    struct slope whole = fit_newest(trend, TREND_POINTS);

    for (int doublings = 0;; doublings++) {
        double span = ldexp(window, doublings);
        struct slope slope = fit_last(trend, span);
        double margin = proof + early_doubt * pow(window / fmin(span, trend->counted), 3);
        double useful = fmin(goal - slope.mean_lag, 0) / (horizon * window);
        /* A target that was catching up has to be shown to have left that course too. */
        bool keeps_course =
            falls(whole, hint) && slope.per_ms - change_of_course * slope.error < whole.per_ms;

        if (!slope.known || falls(slope, hint))
            return false;
        if (!keeps_course && slope.per_ms - margin * slope.error >= useful)
            return true;
        if (span >= trend->counted)
            return false;
    }
}
