/* The adaptive control law: a feedback loop for each signal, the lowest of their limits, and the
 * rules that hold whatever the loops say. docs/adaptive.md explains it. */
#include "hooks.h"
#include "monitor/arithmetic.h"
#include "monitor/demand.h"
#include "monitor/division.h"
#include "monitor/fair_share.h"
#include "monitor/loop.h"
#include "monitor/quota.h"
#include "monitor/rounding.h"
#include "monitor/step.h"
#include "monitor/tuning.h"

#include <string.h>
#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    CAPACITY,
    MARGIN,
    NOISE,
    DELAY,
};

static const struct tidegate_metric metrics[] = {
    [CAPACITY] = TIDEGATE_METRIC("capacity", TIDEGATE_GAUGE,
                                 "The limit that is expected to hold the signal at its aim."),
    [MARGIN] = TIDEGATE_METRIC("margin_log_ratio", TIDEGATE_GAUGE,
                               "How far under busy it aims, as about log(busy / aim)."),
    [NOISE] = TIDEGATE_METRIC("noise_ratio", TIDEGATE_GAUGE,
                              "The relative change from one sample to the next."),
    [DELAY] = TIDEGATE_METRIC("delay_ticks", TIDEGATE_GAUGE,
                              "How many further ticks the signal takes to answer the work."),
    {0},
};

enum {
    LOOPS = TIDEGATE_SIGNALS_MAX + 1,
    /* After this many ticks at twice `busy`, each cut is twice as deep as the last. */
    OVERLOAD_PATIENCE = 8,
    /* After this many at a tenth of `busy`, the limit doubles at each. */
    IDLE_PATIENCE = 900,
};

struct pacing {
    int64_t answered; /* 0 before the first tick */
    int64_t ceiling;  /* the last tick's `max_limit` */
    double proven;    /* the highest limit that lately left room */
    int overloaded_for;
    int idle_for;
    struct rounding rounding;
    struct demand demand;
    struct quota quota;
    uint64_t names[LOOPS]; /* hashed, since a reload may reorder the signals */
    struct loop loops[LOOPS];
};

/* What the loops want, taken together. */
struct advice {
    double limit;
    double quota_limit;
    struct loop *governing;
    bool lacks_evidence; /* a signal is missing, or its next sample is overdue */
    bool is_quota_bound; /* the CPU quota allows less than any loop, and than `max_limit` */
    bool lacks_quota_use;
};

/* Brings the signal's loop to `index`. Those before it are taken. */
static struct loop *loop_for(struct pacing *pacing, size_t index, const char *name, double limit)
{
    uint64_t hash = XXH3_64bits(name, strlen(name));
    size_t found = index;

    while (found < LOOPS - 1 && pacing->names[found] != hash)
        found++;
    if (pacing->names[found] != hash) {
        pacing->names[found] = hash;
        pacing->loops[found] = (struct loop){.base = limit};
    }
    if (found != index) {
        struct loop loop = pacing->loops[found];

        memmove(&pacing->loops[index + 1], &pacing->loops[index], (found - index) * sizeof loop);
        memmove(&pacing->names[index + 1], &pacing->names[index], (found - index) * sizeof hash);
        pacing->loops[index] = loop;
        pacing->names[index] = hash;
    }
    return &pacing->loops[index];
}

static bool is_policys_action(uint32_t action)
{
    return action == TIDEGATE_HOLD || action == TIDEGATE_UP || action == TIDEGATE_DOWN;
}

static struct tidegate_reading quota_use_of(const struct tidegate_readings *readings)
{
    bool has_member = readings->size > offsetof(struct tidegate_readings, quota_use);

    return has_member ? readings->quota_use : (struct tidegate_reading){0};
}

static struct advice ask_loops(struct pacing *pacing, const struct tidegate_tick *tick,
                               struct job *job, double worst)
{
    struct tidegate_reading use = quota_use_of(tick->readings);
    struct advice advice = {
        .limit = INFINITY,
        .quota_limit = quota_limit(&pacing->quota, use, tick->readings->used, job),
        .governing = pacing->loops,
    };

    if (quota_explains_stalls(&pacing->quota, worst) && isfinite(advice.quota_limit))
        job->unspent = advice.quota_limit;
    for (size_t index = 0; index < tick->sample_count; index++) {
        const struct tidegate_signal_sample *sample = tick->samples[index];
        struct loop *loop = loop_for(pacing, index, sample->name, (double)tick->limit);

        loop->cadence.has_missed_ticks |=
            !sample->reading.known || !is_policys_action(tick->last_action);
        double limit = sample->reading.known ? loop_decide(loop, sample, job) : INFINITY;

        advice.lacks_evidence |= !sample->reading.known || loop->is_overdue;
        loop->governs = false;
        if (limit < advice.limit) {
            advice.limit = limit;
            advice.governing = loop;
        }
    }
    advice.is_quota_bound =
        advice.quota_limit < smaller(advice.limit, (double)tick->bounds->max_limit);
    advice.lacks_quota_use = advice.is_quota_bound && !use.known;
    advice.limit = smaller(advice.limit, advice.quota_limit);
    advice.governing->governs = !advice.is_quota_bound;
    return advice;
}

static struct job describe_job(const struct tidegate_tick *tick)
{
    struct tidegate_reading used = tick->readings->used;

    return (struct job){
        .applied = (double)tick->applied,
        .reports_use = used.known,
        .floor = (double)tick->bounds->min_limit,
        .is_short = used.known && used.value < (double)tick->limit / 2,
        .is_at_floor = tick->limit == tick->bounds->min_limit,
        .is_at_ceiling = tick->limit == tick->bounds->max_limit,
    };
}

/* An equal limit counts too: a pause may begin and end at the floor. So does a new ceiling, since a
 * signal that was idle under the old one says nothing of the limits above it. */
static bool was_set_by_others(const struct pacing *pacing, const struct tidegate_tick *tick)
{
    return tick->limit != pacing->answered || tick->bounds->max_limit != pacing->ceiling ||
           !(is_policys_action(tick->last_action) || tick->last_action == TIDEGATE_UNAVAILABLE);
}

static void take_over(struct pacing *pacing, int64_t limit)
{
    pacing->proven = 0;
    pacing->rounding = (struct rounding){0};
    pacing->idle_for = 0;
    for (size_t index = 0; index < LOOPS; index++)
        loop_restart(&pacing->loops[index], (double)limit);
}

static bool is_at_capacity(const struct pacing *pacing, const struct advice *advice,
                           const struct job *job)
{
    const struct loop *loop = advice->governing;
    bool is_settled = advice->is_quota_bound
                          ? pacing->quota.use > QUOTA_FILLED
                          : loop->has_met_aim && fabs(loop->recent_error) < DEMAND_SETTLED;

    return is_settled && !job->is_short && !job->is_at_ceiling;
}

static int streak(int ticks, bool goes_on)
{
    return goes_on ? ticks + (ticks <= IDLE_PATIENCE) : 0;
}

/* It starts gently, because a slow scrape of a growing backlog can read 0 for minutes. */
static double idle_growth(int ticks)
{
    double progress = (double)ticks / IDLE_PATIENCE;

    return progress > 1 ? 2 : 1 + 0.05 * progress * progress;
}

/* The promises of docs/adaptive.md. `worst` is the worst reading's share of its `busy`. */
static double restrain(struct pacing *pacing, double wanted, double limit, double worst,
                       bool may_rise)
{
    pacing->idle_for = streak(pacing->idle_for, worst <= 0.1 && may_rise);
    pacing->overloaded_for = streak(pacing->overloaded_for, worst >= 2);
    if (pacing->idle_for > IDLE_PATIENCE / 10)
        wanted = larger(wanted, limit * idle_growth(pacing->idle_for));
    wanted = smaller(wanted, may_rise ? larger(2 * limit, pacing->proven) : limit);

    /* The first such reading may be a lone one. */
    if (pacing->overloaded_for)
        wanted = smaller(wanted, limit * (pacing->overloaded_for == 1 ? 0.9 : OVERLOAD_KEPT));
    if (pacing->overloaded_for > OVERLOAD_PATIENCE)
        wanted = smaller(wanted, ldexp(limit, OVERLOAD_PATIENCE - pacing->overloaded_for));
    return wanted;
}

/* `status` prints the worst reading beside these words, so they must agree with it. */
static const char *reason_for(double worst, const struct job *job, const struct advice *advice,
                              bool wants_more)
{
    if (worst >= 1)
        return "the signal is at or over busy";
    if (advice->lacks_quota_use)
        return "the reading of the CPU quota is missing";
    if (advice->is_quota_bound)
        return "keeping within the server's CPU quota";
    if (wants_more)
        return "the signal has room under busy";
    if (job->is_short)
        return "the work takes under half of the limit";
    if (advice->lacks_evidence)
        return "a new sample is overdue";
    return "keeping a margin under busy";
}

static void publish(const struct loop *loop, double *values)
{
    values[CAPACITY] = loop->base;
    values[MARGIN] = loop->margin;
    values[NOISE] = loop->profile.step;
    values[DELAY] = larger(loop->delay - 1, 0);
}

static int decide_adaptively(const struct tidegate_tick *tick, struct tidegate_decision *decision)
{
    struct pacing *pacing = tick->scratch;
    struct tidegate_reading demand = tick->readings->demand;
    double worst = tick->readings->signal.value / tick->bounds->busy;
    bool is_taking_over = was_set_by_others(pacing, tick);

    if (is_taking_over)
        take_over(pacing, tick->limit);
    struct job job = describe_job(tick);
    if (demand.known) {
        job.freed = demand_follow(&pacing->demand, demand.value, worst >= 1);
        job.expected = demand_expect(&pacing->demand);
        job.relief = demand_relief(&pacing->demand);
        job.is_unsettled = pacing->demand.unsettled_for;
    }
    struct advice advice = ask_loops(pacing, tick, &job, worst);
    if (demand.known && is_at_capacity(pacing, &advice, &job))
        demand_learn(&pacing->demand, job.applied);

    double limit = (double)tick->limit;
    double wanted = is_taking_over ? clamp(advice.limit, 0.8 * limit, 1.1 * limit) : advice.limit;
    pacing->proven =
        larger(0.999 * pacing->proven, worst < 1 ? smaller(limit, advice.governing->base) : 0);
    bool may_rise = worst < 1 && !job.is_short && !advice.lacks_evidence && !advice.lacks_quota_use;
    wanted = restrain(pacing, wanted, limit, worst, may_rise);
    /* An idle signal is no reason to spend the rest of the quota. */
    wanted = smaller(wanted, larger(advice.quota_limit, is_taking_over ? 0.8 * limit : 0));

    decision->limit = rounding_step(&pacing->rounding, tick->limit, wanted, worst);
    if (decision->limit != tick->limit)
        decision->action = decision->limit > tick->limit ? TIDEGATE_UP : TIDEGATE_DOWN;
    pacing->answered = MIN(MAX(decision->limit, tick->bounds->min_limit), tick->bounds->max_limit);
    pacing->ceiling = tick->bounds->max_limit;
    decision->reason = reason_for(worst, &job, &advice, wanted > limit);
    publish(advice.governing, tick->metrics);
    return TIDEGATE_OK;
}

static const struct tidegate_monitor_calls calls = {
    .size = sizeof calls,
    .prepare = step_check_keys,
    .decide = decide_adaptively,
    .starts_at_floor = true,
    .reads_raw = true,
    .check = fair_share_check,
    .client_layout = FAIR_SHARE_LAYOUT,
    .divide = divide_by_demand,
};

const struct tidegate_hook adaptive_monitor_hook = {
    .size = sizeof adaptive_monitor_hook,
    .id = TIDEGATE_MONITOR_HOOK,
    .calls = &calls,
    .settings = step_unused_settings,
    .metrics = metrics,
    .scratch_layout = "pacing/6",
    .scratch_size = sizeof(struct pacing),
};
