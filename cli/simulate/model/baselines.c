#include "simulate/model/baselines.h"

#include <math.h>
#include <sys/param.h>

enum {
    /* Enough to find a speed to a few parts in a thousand, in a range of 64 bits. */
    BISECTIONS = 14
};

static const double thresholds[] = {0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95};
static const double targets[] = {0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.94, 1};
static const double rises[] = {0.0005, 0.0015, 0.004, 0.01, 0.03};
static const double falls[] = {0.01, 0.03, 0.1, 0.25, 0.5};
static const double weights[] = {1, 0.3};

#define EACH_VALUE(value, array)                                                                   \
    for (const double *(value) = (array); (value) < (array) + sizeof(array) / sizeof *(array);     \
         (value)++)

static double next_limit(const struct baseline *baseline, double capacity)
{
    double limit = baseline->limit;
    double raised = limit + baseline->rise * capacity;

    switch (baseline->kind) {
    case BASELINE_ON_OFF:
        return baseline->level >= baseline->target ? 0 : baseline->speed;
    case BASELINE_STEP:
        if (baseline->level >= baseline->target)
            return limit - baseline->fall * capacity / 2;
        return baseline->level <= 0.9 * baseline->target ? raised : limit;
    case BASELINE_AIMD:
        return baseline->level >= baseline->target ? limit * (1 - baseline->fall) : raised;
    case BASELINE_GRADIENT:
        /* Scaled by the target over the signal, with an allowance to grow by. */
        return raised + 2 * baseline->fall * limit *
                            (MAX(0.5, MIN(1, baseline->target / baseline->level)) - 1);
    default:
        return limit;
    }
}

/* The greatest double that is a limit. */
static double ceiling_of(const struct server_scale *scale)
{
    return MIN((double)scale->max_limit, 0x1p63 - 1024);
}

void baseline_answer(struct baseline *baseline, const struct server *server)
{
    baseline->level += baseline->weight * (server->reported - baseline->level);
    double next = next_limit(baseline, server->scale.capacity);

    /* Where `used` is offered, no baseline winds up while the job is idle. */
    if (next < baseline->limit || baseline->kind == BASELINE_ON_OFF || server->scenario->is_terse ||
        server->used >= floor(baseline->limit) / 2)
        baseline->limit =
            MIN(ceiling_of(&server->scale), MAX((double)server->scale.min_limit, next));
}

/* Says whether it kept the budget, and keeps it if it is the best that has. */
static bool try_baseline(struct baseline start, const struct run *run, struct baseline *best)
{
    struct server server = {run->scenario, run->scale};
    struct baseline baseline = start;

    for (size_t tick = 0; tick < run->ticks; tick++) {
        server_run(&server, &run->conditions[tick], (int64_t)baseline.limit);
        baseline_answer(&baseline, &server);
    }
    start.score = (struct score){server_share(&server), server_harm(&server)};
    if (start.score.harm <= HARM_BUDGET && start.score.share > best->score.share)
        *best = start;
    return start.score.harm <= HARM_BUDGET;
}

/* More speed does more harm, so the best is the highest that keeps the budget. */
static void try_speeds(struct baseline baseline, const struct run *run, struct baseline *best)
{
    double safe = MIN((double)run->scale.min_limit, ceiling_of(&run->scale));
    double unsafe = ceiling_of(&run->scale);

    baseline.speed = baseline.limit = unsafe;
    if (try_baseline(baseline, run, best))
        return;
    for (int step = 0; step < BISECTIONS; step++) {
        baseline.speed = baseline.limit = round(sqrt(safe * unsafe));
        *(try_baseline(baseline, run, best) ? &safe : &unsafe) = baseline.speed;
    }
}

static void try_steps(enum baseline_kind kind, const struct run *run, struct baseline *best)
{
    double least = MIN((double)run->scale.min_limit, ceiling_of(&run->scale));

    EACH_VALUE (target, targets)
        EACH_VALUE (rise, rises)
            EACH_VALUE (fall, falls)
                EACH_VALUE (weight, weights)
                    try_baseline(
                        (struct baseline){kind, 0, *target, *rise, *fall, *weight, .limit = least},
                        run, best);
}

struct baseline baseline_best(enum baseline_kind kind, const struct run *run)
{
    double least = MIN((double)run->scale.min_limit, ceiling_of(&run->scale));
    struct baseline best = {BASELINE_FIXED, least, .limit = least};

    try_baseline(best, run, &best);
    if (kind == BASELINE_FIXED)
        try_speeds((struct baseline){kind}, run, &best);
    else if (kind == BASELINE_ON_OFF)
        EACH_VALUE (threshold, thresholds)
            try_speeds((struct baseline){kind, .target = *threshold, .weight = 1}, run, &best);
    else
        try_steps(kind, run, &best);
    return best;
}
