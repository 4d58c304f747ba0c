#include "simulate/model/server.h"

#include <math.h>
#include <sys/param.h>

static double max_share(const struct scenario *scenario)
{
    return scenario->max_share > 0 ? scenario->max_share : 3;
}

static bool accumulates(const struct scenario *scenario)
{
    return scenario->response >= RESPONSE_BACKLOG;
}

static double buffer_of(const struct scenario *scenario)
{
    return scenario->buffer > 0 ? scenario->buffer : 1;
}

/* From 0 when idle, through 1 at `busy`. */
static double strain(const struct scenario *scenario, double utilisation, double *backlog)
{
    double knee = scenario_knee(scenario);
    double queued = MIN(utilisation, 0.995);

    switch (scenario->response) {
    case RESPONSE_QUEUE:
        return queued / (1 - queued) * (1 - knee) / knee;
    case RESPONSE_LINEAR:
        return utilisation / knee;
    case RESPONSE_CLIFF:
        return MIN(exp(40 * (utilisation - knee)), 50);
    default:
        *backlog = MAX(*backlog + utilisation - knee, 0);
        /* A stall ends with the quota's period, however much work waits. */
        return (scenario->response == RESPONSE_QUOTA ? MIN(*backlog, 0.75) : *backlog) /
               buffer_of(scenario);
    }
}

/* The age of the oldest work in the backlog, which is served in order. */
static double lag_in_ticks(struct server *server, double utilisation)
{
    double before = server->arrived[(server->ticks + SERVER_LAG_MAX - 1) % SERVER_LAG_MAX];
    double served = before + utilisation - server->backlog;

    server->arrived[server->ticks % SERVER_LAG_MAX] = before + utilisation;
    server->oldest = MAX(server->oldest, server->ticks - SERVER_LAG_MAX + 1);
    while (server->oldest <= server->ticks &&
           server->arrived[server->oldest % SERVER_LAG_MAX] <= served)
        server->oldest++;
    return MAX((double)(server->ticks - server->oldest) + 0.5, 0);
}

static double utilisation_at(const struct server *server, const struct conditions *now, double work)
{
    return (now->load + work / server->scale.capacity) / now->health;
}

static double level_of(const struct scenario *scenario, const struct conditions *now, double strain)
{
    return now->load > 0 ? scenario->base + (1 - scenario->base) * strain : 0;
}

/* With no foreground there is nobody to harm, so a job may fill the server. */
static int64_t ideal_limit(const struct server *server, const struct conditions *now)
{
    const struct server_scale *scale = &server->scale;
    double full =
        now->load > 0 || accumulates(server->scenario) ? scenario_knee(server->scenario) : 1;
    double room =
        MIN(full * now->health - now->load, max_share(server->scenario)) * scale->capacity;

    if (room >= (double)scale->max_limit)
        return scale->max_limit;
    return room > (double)scale->min_limit ? (int64_t)room : scale->min_limit;
}

/* A backlog takes all that the job offers. Elsewhere the job slows down with the server. */
static double work_offered(const struct server *server, const struct conditions *now)
{
    double capacity = server->scale.capacity * now->health;
    double offered =
        now->is_stalled ? 0 : MIN(server->pace, max_share(server->scenario) * capacity);

    if (server->scenario->response == RESPONSE_QUOTA)
        return MIN(offered, capacity) * MAX(MIN(1.25 - 1.5 * server->backlog, 1), 0.1);
    if (accumulates(server->scenario))
        return offered;
    return MIN(offered, MAX(capacity - now->load * server->scale.capacity, 0.05 * capacity));
}

/* Of a stall's requests, only the first wait for longer than `busy`, and those queued behind them.
 */
static double share_over_busy(const struct server *server, double worst_stall)
{
    const struct scenario *scenario = server->scenario;

    if (scenario->response != RESPONSE_QUOTA)
        return server->level > 1;
    double stalled = MAX(server->backlog - buffer_of(scenario),
                         (worst_stall - buffer_of(scenario)) / MAX(scenario->periods, 1));

    return MAX(MIN(2 * stalled, 1), 0);
}

void server_run(struct server *server, const struct conditions *now, int64_t limit)
{
    const struct scenario *scenario = server->scenario;
    double floor_work = now->is_stalled ? 0 : (double)server->scale.min_limit;
    double at_floor = level_of(
        scenario, now,
        strain(scenario, utilisation_at(server, now, floor_work), &server->backlog_at_floor));

    server->pace += ((double)limit - server->pace) / MAX(scenario->inertia, 1);
    server->used = work_offered(server, now);
    server->demand = 1000 * now->load * now->miscount;

    double utilisation = utilisation_at(server, now, server->used);
    double lump_chance = scenario->costly_steps * server->used / server->scale.capacity;
    if (now->step_draw < lump_chance)
        utilisation += 0.2 + 0.5 * now->step_draw / lump_chance;
    double strained = strain(scenario, utilisation, &server->backlog);
    if (scenario->response == RESPONSE_LAG)
        strained = lag_in_ticks(server, utilisation) / buffer_of(scenario);
    double worst_stall =
        scenario->periods ? MIN(utilisation + now->peak_excess - scenario_knee(scenario), 0.75) : 0;
    server->level = level_of(scenario, now, MAX(strained, worst_stall / buffer_of(scenario)));
    server->ideal = ideal_limit(server, now);
    double unreported = scenario->reports ? (double)(server->ticks % scenario->reports) : 0;
    server->reported = sensor_read(&server->sensor, scenario,
                                   server->level * now->error + unreported / buffer_of(scenario));

    /* Piling onto a server that is overloaded anyway counts as no harm, nor as work done. */
    server->work += at_floor > 1 ? MIN(server->used, (double)server->ideal) : server->used;
    server->ideal_work += now->is_stalled ? 0 : (double)server->ideal;
    server->requests += now->load;
    server->harmed += at_floor <= 1 ? now->load * share_over_busy(server, worst_stall) : 0;
    server->ticks++;
}

struct tidegate_readings server_readings(const struct server *server, double busy)
{
    return (struct tidegate_readings){
        .size = sizeof(struct tidegate_readings),
        .signal = {true, server->reported * busy},
        .used = {!server->scenario->is_terse, server->used},
        .demand = {!server->scenario->is_terse, server->demand},
    };
}

double server_share(const struct server *server)
{
    return server->ideal_work > 0 ? server->work / server->ideal_work : 0;
}

double server_harm(const struct server *server)
{
    return server->requests > 0 ? server->harmed / server->requests : 0;
}
