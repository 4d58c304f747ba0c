/* The adaptive control law: the most work that a learned model says will leave a margin of slack.
 * docs/adaptive.md explains it. */
#include "hooks.h"
#include "monitor/response.h"
#include "monitor/step.h"
#include "monitor/tuning.h"

enum {
    CAPACITY,
    MARGIN,
    NOISE,
    DELAY,
    HEADROOM,
};

static const struct tidegate_metric metrics[] = {
    [CAPACITY] = TIDEGATE_METRIC("capacity", TIDEGATE_GAUGE,
                                 "The limit at which the signal is expected to reach busy."),
    [MARGIN] = TIDEGATE_METRIC("margin_log_ratio", TIDEGATE_GAUGE,
                               "How far under busy it aims, as log(busy / aim)."),
    [NOISE] = TIDEGATE_METRIC("noise_ratio", TIDEGATE_GAUGE, "The relative noise of one reading."),
    [DELAY] = TIDEGATE_METRIC("delay_ticks", TIDEGATE_GAUGE,
                              "How many further ticks the signal takes to answer the work."),
    [HEADROOM] = TIDEGATE_METRIC("headroom_log_ratio", TIDEGATE_GAUGE,
                                 "How far under busy the signal is expected to be with no work."),
    {0},
};

struct pacing {
    struct response response;
    int64_t answered; /* 0 before the first tick */
    double caution;   /* the margin, in standard deviations */
    double proven;    /* the highest limit that lately left slack */
    double growth;    /* the most that one tick may add beyond that, as a share */
    double credit;    /* towards a step of less than 1 */
    int overloaded_for;
    int idle_for;
};

static struct observation observe(const struct tidegate_tick *tick)
{
    double slack = -log(clamp(tick->readings->signal.value / tick->bounds->busy, 1e-9, 1e9));

    return (struct observation){clamp(slack, LEAST_SLACK, MOST_SLACK),
                                slack <= LEAST_SLACK || slack >= MOST_SLACK};
}

static int streak(int ticks, bool goes_on)
{
    return goes_on ? ticks + (ticks < 99) : 0;
}

static void learn(struct pacing *pacing, const struct tidegate_tick *tick, struct observation seen)
{
    bool is_at_floor = tick->limit == tick->bounds->min_limit;

    if (!pacing->answered) {
        response_start(&pacing->response, seen.slack, (double)tick->applied,
                       tick->applied == tick->bounds->min_limit ? FLOOR_ELASTICITY
                                                                : USUAL_ELASTICITY);
        pacing->caution = FIRST_CAUTION;
    }
    /* Someone else has set the limit, so go on from there with no leap. */
    if (tick->limit != pacing->answered) {
        pacing->proven = 0;
        pacing->idle_for = 0;
        pacing->growth = is_at_floor && !pacing->answered ? 1 : LEAST_GROWTH;
    }
    response_learn(&pacing->response, seen, tick->readings, (double)tick->applied);

    const struct model *model = response_model(&pacing->response);
    double working =
        smaller(response_limit_for(&pacing->response, model->work), (double)tick->limit);
    pacing->proven = larger(pacing->proven * PROVEN_KEPT, model->estimate[SLACK] > 0 ? working : 0);
    pacing->overloaded_for = streak(pacing->overloaded_for, seen.slack <= GROSS_SLACK);
    pacing->idle_for = streak(pacing->idle_for, seen.slack >= IDLE_SLACK);
}

static double chance_of_overload(double slack, double deviation)
{
    return 1 / (1 + exp(clamp(HARM_SHARPNESS * slack / deviation, -30, 30)));
}

/* Steers the share of ticks that pass busy towards a budget. Overload that would have come with no
 * work is not our doing, and calm that the limit does not cause earns no boldness. */
static void weigh_harm(struct pacing *pacing, const struct tidegate_tick *tick, bool is_binding)
{
    const struct model *model = response_model(&pacing->response);
    double slack = model->estimate[SLACK];

    if (tick->limit == tick->bounds->min_limit && slack <= 0)
        return;
    double deviation = sqrt(model_doubt(model));
    double ours = chance_of_overload(slack, deviation) -
                  chance_of_overload(slack + model->estimate[COST] * model->work, deviation);
    double harm = (model_surge(model) > 0 ? SURGE_HARM : 1) * ours;

    pacing->caution += CAUTION_RATE * (harm - (is_binding ? HARM_BUDGET : 0));
    pacing->caution = clamp(pacing->caution, LEAST_CAUTION, MOST_CAUTION);
}

/* Never all of the headroom, or a high base latency would pin the limit to the floor. */
static double margin_of(const struct pacing *pacing, const struct model *model)
{
    double doubt = sqrt(model_doubt(model) + WANDER_AHEAD * model->wander);

    return smaller(pacing->caution * doubt, MOST_MARGIN * model_headroom(model));
}

static double limit_for_room(const struct response *response, double room)
{
    const struct model *model = response_model(response);
    double cost = model->estimate[COST];
    double step =
        room > 0 ? RISE_GAIN * room / (cost + COST_CAUTION * sqrt(model->covariance[COST][COST]))
                 : FALL_GAIN * room / cost;

    return response_limit_for(response, model->work + step);
}

/* What holds whatever the model says. */
static double restrain(struct pacing *pacing, double wanted, double limit, double room,
                       bool is_short)
{
    double most = larger(pacing->proven, limit * (1 + pacing->growth) + 1);

    pacing->growth =
        clamp(pacing->growth * (wanted > most && !is_short ? 1.6 : 1 / 1.6), LEAST_GROWTH, 1);
    wanted = smaller(wanted, room < 0 || is_short ? limit : most);
    /* Work that is not running says little about what the limit should be. */
    if (is_short && room >= 0)
        wanted = larger(wanted, limit * IDLE_KEPT);
    if (is_short)
        pacing->idle_for = 0;
    if (pacing->idle_for > IDLE_PATIENCE)
        wanted =
            larger(wanted, limit * (1 + smaller((pacing->idle_for - IDLE_PATIENCE) * 0.01, 0.3)));
    if (pacing->overloaded_for)
        wanted = smaller(wanted, limit * GROSS_KEPT);
    if (pacing->overloaded_for > GROSS_PATIENCE)
        wanted = smaller(wanted, ldexp(limit, GROSS_PATIENCE - pacing->overloaded_for));
    return wanted;
}

/* Where one unit is a large step it rounds down, but room that lasts earns a try of the next. */
static int64_t whole_limit(struct pacing *pacing, double wanted, int64_t limit)
{
    double step = wanted - (double)limit;

    pacing->credit = step > 0 && step < 1 ? pacing->credit + larger(step, 0.2) * CREDIT_RATE : 0;
    step = floor(step + smaller((double)limit / 64, 0.5) + pacing->credit);
    if (step != 0)
        pacing->credit = 0;
    if (step <= -(double)limit)
        return 0;
    return step >= (double)(INT64_MAX - limit) ? INT64_MAX : limit + (int64_t)step;
}

static const char *reason_for(const struct model *model, double room, bool is_short)
{
    if (model->estimate[SLACK] <= 0)
        return "the signal is over busy";
    if (model_surge(model) > 0)
        return "the load is rising fast";
    if (is_short)
        return "the work takes under half of the limit";
    return room > 0 ? "the signal has room under busy" : "the signal is within its noise of busy";
}

static void publish(const struct pacing *pacing, double margin, double *values)
{
    const struct model *model = response_model(&pacing->response);

    values[CAPACITY] =
        response_limit_for(&pacing->response, model_headroom(model) / model->estimate[COST]);
    values[MARGIN] = margin;
    values[NOISE] = sqrt(model->noise);
    values[DELAY] = response_delay(&pacing->response);
    values[HEADROOM] = model_headroom(model);
}

static int decide_adaptively(const struct tidegate_tick *tick, struct tidegate_decision *decision)
{
    struct pacing *pacing = tick->scratch;
    const struct tidegate_bounds *bounds = tick->bounds;
    bool is_short =
        tick->readings->used.known && tick->readings->used.value < (double)tick->limit / 2;

    struct observation seen = observe(tick);

    learn(pacing, tick, seen);
    weigh_harm(pacing, tick,
               !is_short && tick->limit < bounds->max_limit && tick->limit == tick->applied);

    const struct model *model = response_model(&pacing->response);
    double margin = margin_of(pacing, model);
    /* A load that is rising will have risen further by the time that a new limit bites. */
    double retreat =
        RETREAT * pacing->caution * larger(model_surge(model), 0) * model_headroom(model);
    double room = model->estimate[SLACK] + TREND_AHEAD * model->trend - margin - retreat;
    double wanted = restrain(pacing, limit_for_room(&pacing->response, room), (double)tick->limit,
                             room, is_short);
    /* The model may discount a reading over busy as noise, but no such reading raises the limit. */
    if (seen.slack <= 0)
        wanted = smaller(wanted, (double)tick->limit);

    int64_t limit = whole_limit(pacing, wanted, tick->limit);

    decision->limit = limit;
    if (limit != tick->limit)
        decision->action = limit > tick->limit ? TIDEGATE_UP : TIDEGATE_DOWN;
    decision->reason = reason_for(model, room, is_short);
    limit = limit < bounds->min_limit ? bounds->min_limit : limit;
    pacing->answered = limit > bounds->max_limit ? bounds->max_limit : limit;
    publish(pacing, margin, tick->metrics);
    return TIDEGATE_OK;
}

static const struct tidegate_monitor_calls calls = {
    .size = sizeof calls,
    .prepare = step_check_keys,
    .decide = decide_adaptively,
    .starts_at_floor = true,
    .reads_raw = true,
};

const struct tidegate_hook adaptive_monitor_hook = {
    .size = sizeof adaptive_monitor_hook,
    .id = TIDEGATE_MONITOR_HOOK,
    .calls = &calls,
    .settings = step_unused_settings,
    .metrics = metrics,
    .scratch_layout = "pacing/1",
    .scratch_size = sizeof(struct pacing),
};
