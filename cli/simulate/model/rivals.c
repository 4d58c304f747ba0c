#include "simulate/model/rivals.h"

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

static double next_limit(const struct rival *rival, double capacity)
{
    double limit = rival->limit;
    double raised = limit + rival->rise * capacity;

    switch (rival->kind) {
    case RIVAL_ON_OFF:
        return rival->level >= rival->target ? 0 : rival->speed;
    case RIVAL_STEP:
        if (rival->level >= rival->target)
            return limit - rival->fall * capacity / 2;
        return rival->level <= 0.9 * rival->target ? raised : limit;
    case RIVAL_AIMD:
        return rival->level >= rival->target ? limit * (1 - rival->fall) : raised;
    case RIVAL_GRADIENT:
        /* Scaled by the target over the signal, with an allowance to grow by. */
        return raised +
               2 * rival->fall * limit * (MAX(0.5, MIN(1, rival->target / rival->level)) - 1);
    default:
        return limit;
    }
}

/* The greatest double that is a limit. */
static double ceiling_of(const struct server_scale *scale)
{
    return MIN((double)scale->max_limit, 0x1p63 - 1024);
}

void rival_answer(struct rival *rival, const struct server *server)
{
    rival->level += rival->weight * (server->reported - rival->level);
    double next = next_limit(rival, server->scale.capacity);

    /* Where `used` is offered, no rival winds up while the job is idle. */
    if (next < rival->limit || rival->kind == RIVAL_ON_OFF || server->scenario->is_terse ||
        server->used >= floor(rival->limit) / 2)
        rival->limit = MIN(ceiling_of(&server->scale), MAX((double)server->scale.min_limit, next));
}

/* Says whether it kept the budget, and keeps it if it is the best that has. */
static bool try_rival(struct rival start, const struct run *run, struct rival *best)
{
    struct server server = {run->scenario, run->scale};
    struct rival rival = start;

    for (size_t tick = 0; tick < run->ticks; tick++) {
        server_run(&server, &run->conditions[tick], (int64_t)rival.limit);
        rival_answer(&rival, &server);
    }
    start.score = (struct score){server_share(&server), server_harm(&server)};
    if (start.score.harm <= HARM_BUDGET && start.score.share > best->score.share)
        *best = start;
    return start.score.harm <= HARM_BUDGET;
}

/* More speed does more harm, so the best is the highest that keeps the budget. */
static void try_speeds(struct rival rival, const struct run *run, struct rival *best)
{
    double safe = MIN((double)run->scale.min_limit, ceiling_of(&run->scale));
    double unsafe = ceiling_of(&run->scale);

    rival.speed = rival.limit = unsafe;
    if (try_rival(rival, run, best))
        return;
    for (int step = 0; step < BISECTIONS; step++) {
        rival.speed = rival.limit = round(sqrt(safe * unsafe));
        *(try_rival(rival, run, best) ? &safe : &unsafe) = rival.speed;
    }
}

static void try_steps(enum rival_kind kind, const struct run *run, struct rival *best)
{
    double least = MIN((double)run->scale.min_limit, ceiling_of(&run->scale));

    EACH_VALUE (target, targets)
        EACH_VALUE (rise, rises)
            EACH_VALUE (fall, falls)
                EACH_VALUE (weight, weights)
                    try_rival(
                        (struct rival){kind, 0, *target, *rise, *fall, *weight, .limit = least},
                        run, best);
}

struct rival rival_best(enum rival_kind kind, const struct run *run)
{
    double least = MIN((double)run->scale.min_limit, ceiling_of(&run->scale));
    struct rival best = {RIVAL_FIXED, least, .limit = least};

    try_rival(best, run, &best);
    if (kind == RIVAL_FIXED)
        try_speeds((struct rival){kind}, run, &best);
    else if (kind == RIVAL_ON_OFF)
        EACH_VALUE (threshold, thresholds)
            try_speeds((struct rival){kind, .target = *threshold, .weight = 1}, run, &best);
    else
        try_steps(kind, run, &best);
    return best;
}
