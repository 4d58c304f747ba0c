#include "gate/cutover/trend.h"

#include <math.h>
#include <string.h>

enum {
    STEPS_MIN = 8,
    FORECAST_POINTS = 16,
};

/* In standard errors. A mistaken rollback costs more than a late one, so doubt favours hope. */
static const double hint = 1;
static const double proof = 2.5;
static const double change_of_course = 5;
/* Added to `proof` over one window, where slow noise passes for a trend. It fades quickly. */
static const double early_doubt = 10;

/* A fall that would reach the goal within this many windows must be ruled out before giving up.
 * The default deadline is as many. */
static const double horizon = 24;

static void absorb(struct trend_point *point, const struct trend_point *other)
{
    point->weight += other->weight;
    double share = (double)other->weight / point->weight;
    point->time += (other->time - point->time) * share;
    point->lag += (other->lag - point->lag) * share;
}

/* Drops a spell that is down to one point, and so has no slope. Otherwise joins the two neighbours
 * that are finest for their age, so that the past blurs but stays. */
static void make_room(struct trend *trend, double window)
{
    struct trend_point *points = trend->points;
    size_t spare = 0;
    double least = INFINITY;

    for (size_t index = 1; index < trend->count && least > 0; index++) {
        const struct trend_point *before = &points[index - 1];
        double coarseness =
            (before->weight + points[index].weight) / (trend->counted - before->time + window);

        if (points[index].opens_spell && before->opens_spell) {
            least = 0;
            spare = index - 1;
        } else if (!points[index].opens_spell && coarseness < least) {
            least = coarseness;
            spare = index;
        }
    }
    if (!points[spare].opens_spell)
        absorb(&points[spare - 1], &points[spare]);
    trend->count--;
    memmove(points + spare, points + spare + 1, (trend->count - spare) * sizeof *points);
}

void trend_add(struct trend *trend, double elapsed, double lag, bool opens_spell, double window)
{
    trend->counted += elapsed;
    if (lag < trend->last_lag && !opens_spell)
        trend->fell_at = trend->counted;
    trend->last_lag = lag;
    if (trend->count == TREND_POINTS)
        make_room(trend, window);
    trend->points[trend->count] =
        (struct trend_point){trend->counted, lag, 1, opens_spell || !trend->count};
    trend->count++;
}

/* Writes each point's distance from its spell's centre, and returns how many spells there are. */
static size_t centre_spells(const struct trend_point *points, size_t count,
                            struct trend_point *centred)
{
    size_t spells = 0;

    for (size_t first = 0; first < count; spells++) {
        struct trend_point centre = points[first];
        size_t end = first + 1;

        while (end < count && !points[end].opens_spell)
            absorb(&centre, &points[end++]);
        for (; first < end; first++)
            centred[first] =
                (struct trend_point){points[first].time - centre.time,
                                     points[first].lag - centre.lag, points[first].weight};
    }
    return spells;
}

/* Noise in waves says less per point than fresh noise does, and few points understate its waves. */
static double noise_variance(const struct trend_point *centred, size_t count, size_t spells,
                             double per_ms)
{
    double scatter = 0;
    double echo = 0;
    double previous = 0;

    for (size_t index = 0; index < count; index++) {
        double miss =
            (centred[index].lag - per_ms * centred[index].time) * sqrtf(centred[index].weight);
        scatter += miss * miss;
        echo += miss * previous;
        previous = miss;
    }
    if (count <= spells + 1 || scatter <= 0)
        return 0;
    double persistence = fmin(fmax(echo / scatter + (double)(spells + 1) / (double)count, 0), 0.95);
    return scatter / (double)(count - spells - 1) * (1 + persistence) / (1 - persistence);
}

static struct slope fit_newest(const struct trend *trend, size_t count)
{
    count = count < trend->count ? count : trend->count;
    const struct trend_point *points = trend->points + trend->count - count;
    struct trend_point centred[TREND_POINTS];
    struct trend_point mean = {0};
    size_t spells = centre_spells(points, count, centred);
    double spread = 0;
    double together = 0;

    for (size_t index = 0; index < count; index++) {
        absorb(&mean, &points[index]);
        spread += centred[index].weight * centred[index].time * centred[index].time;
        together += centred[index].weight * centred[index].time * centred[index].lag;
    }
    if (spread <= 0)
        return (struct slope){0};
    double per_ms = together / spread;
    return (struct slope){true, per_ms,
                          sqrt(noise_variance(centred, count, spells, per_ms) / spread), mean.lag};
}

/* How many of the newest points cover `span`, and enough steps that chance cannot explain them. */
static size_t points_over(const struct trend *trend, double span)
{
    size_t count = 1;

    for (size_t steps = 0; count < trend->count; count++) {
        const struct trend_point *oldest = &trend->points[trend->count - count];

        if (steps >= STEPS_MIN && oldest->time <= trend->counted - span)
            break;
        steps += !oldest->opens_spell;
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

/* Looks ever further back, until the lag seems to fall or the noise could hide no useful fall. */
bool trend_is_hopeless(const struct trend *trend, double window, double goal)
{
    if (trend->counted < window)
        return false;
    if (never_fell(trend, window))
        return true;
    if (falls(fit_last(trend, window / 8), proof) || falls(fit_last(trend, window / 2), hint))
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
