#include "gate/trend.h"

#include <math.h>
#include <string.h>

enum {
    POINTS_PER_WINDOW = 16,
};

/* In standard errors. A mistaken rollback costs more than a late one, so doubt favours hope. */
static const double hint = 1;
static const double proof = 3;
static const double certainty = 4;

/* How many windows a target gets when noise leaves the first one undecided. */
static const double patience = 2;

static void absorb(struct trend_point *point, struct trend_point other)
{
    point->weight += other.weight;
    point->time += (other.time - point->time) * other.weight / point->weight;
    point->lag += (other.lag - point->lag) * other.weight / point->weight;
}

/* Points start fine, so that a short cut-over has a trend too, and coarsen as time passes. */
static void make_room(struct trend *trend, double widest)
{
    if (trend->stretch >= widest) {
        memmove(trend->points, trend->points + 1, --trend->count * sizeof *trend->points);
        return;
    }
    trend->count /= 2;
    for (size_t index = 0; index < trend->count; index++) {
        trend->points[index] = trend->points[2 * index];
        absorb(&trend->points[index], trend->points[2 * index + 1]);
    }
    trend->stretch = fmin(widest, (trend->counted - trend->points[0].time) / (double)trend->count);
}

void trend_add(struct trend *trend, double elapsed, double lag, double window)
{
    double widest = window / POINTS_PER_WINDOW;

    trend->counted += elapsed;
    trend->stretch = fmin(trend->stretch, widest);

    struct trend_point sample = {trend->counted, lag, 1};
    if (trend->count && trend->counted - trend->stretch_opened <= trend->stretch) {
        absorb(&trend->points[trend->count - 1], sample);
        return;
    }
    if (trend->count == TREND_POINTS)
        make_room(trend, widest);
    trend->points[trend->count++] = sample;
    trend->stretch_opened = trend->counted;
}

static struct slope fit(const struct trend_point *points, size_t count)
{
    double spread = 0;
    double together = 0;

    if (count < 2)
        return (struct slope){0};
    struct trend_point centre = points[0];
    for (size_t index = 1; index < count; index++)
        absorb(&centre, points[index]);
    for (size_t index = 0; index < count; index++) {
        double time = points[index].time - centre.time;
        spread += points[index].weight * time * time;
        together += points[index].weight * time * (points[index].lag - centre.lag);
    }
    if (spread <= 0)
        return (struct slope){0};

    struct slope slope = {.known = true, .per_ms = together / spread};
    double scatter = 0;
    double echo = 0;
    double previous = 0;
    for (size_t index = 0; index < count; index++) {
        double line = centre.lag + slope.per_ms * (points[index].time - centre.time);
        double miss = (points[index].lag - line) * sqrt(points[index].weight);
        scatter += miss * miss;
        echo += miss * previous;
        previous = miss;
    }
    if (count > 2 && scatter > 0) {
        /* Noise that comes in waves says less per point than noise that is fresh each time. */
        double persistence = fmin(fmax(echo / scatter, 0), 0.9);
        slope.error =
            sqrt(scatter / (double)(count - 2) / spread * (1 + persistence) / (1 - persistence));
    }
    return slope;
}

static struct slope fit_newest(const struct trend *trend, size_t count)
{
    count = count < trend->count ? count : trend->count;
    return fit(trend->points + trend->count - count, count);
}

static struct slope fit_last(const struct trend *trend, double span)
{
    size_t count = 2;

    while (count < trend->count &&
           trend->points[trend->count - count - 1].time >= trend->counted - span)
        count++;
    return fit_newest(trend, count);
}

struct slope trend_lately(const struct trend *trend)
{
    return fit_newest(trend, POINTS_PER_WINDOW);
}

static bool falls(struct slope slope, double errors)
{
    return slope.per_ms < -errors * slope.error;
}

bool trend_is_hopeless(const struct trend *trend, double window, double needed)
{
    if (trend->counted < window)
        return false;
    struct slope recent = fit_last(trend, window);
    struct slope whole = fit_newest(trend, TREND_POINTS);
    if (!recent.known || falls(recent, proof))
        return false;

    /* The longer view sees through more noise, but only counts if the course has not changed. */
    bool same_course = fabs(recent.per_ms - whole.per_ms) <= certainty * recent.error ||
                       (recent.per_ms < 0 && whole.per_ms < recent.per_ms);
    struct slope evidence = same_course ? whole : recent;
    if (falls(evidence, proof))
        return false;
    if (fmin(evidence.per_ms - certainty * evidence.error, recent.per_ms) >= needed)
        return true;
    return trend->counted >= patience * window && !falls(evidence, hint) && !falls(recent, hint);
}
