#include "server.h"

#include <math.h>
#include <sys/param.h>

/* The utilisation at which each response reaches `busy`, or a backlog starts to grow. */
static const double knee = 0.85;

/* From 0 when idle, through 1 at the knee. */
static double strain(enum response response, double utilisation, double *backlog)
{
    double queued = MIN(utilisation, 0.995);

    switch (response) {
    case RESPONSE_LINEAR:
        return utilisation / knee;
    case RESPONSE_CLIFF:
        return MIN(exp(40 * (utilisation - knee)), 50);
    case RESPONSE_BACKLOG:
        *backlog = MAX(*backlog + utilisation - knee, 0);
        return *backlog;
    default:
        return queued / (1 - queued) * (1 - knee) / knee;
    }
}

static double level_at(const struct server *server, const struct conditions *now, double work,
                       double *backlog)
{
    const struct scenario *scenario = server->scenario;
    double utilisation = (now->load + work / server->scale.capacity) / now->health;

    return scenario->base + (1 - scenario->base) * strain(scenario->response, utilisation, backlog);
}

static int64_t ideal_limit(const struct server_scale *scale, const struct conditions *now)
{
    double room = (knee * now->health - now->load) * scale->capacity;

    if (room >= (double)scale->max_limit)
        return scale->max_limit;
    return room > (double)scale->min_limit ? (int64_t)room : scale->min_limit;
}

static void report(struct server *server, const struct conditions *now)
{
    const struct scenario *scenario = server->scenario;
    int64_t slots = scenario->delay + 1;
    double weight = server->ticks ? 1.0 / MAX(scenario->window, 1) : 1;

    server->average += weight * (server->level - server->average);
    server->in_transit[server->ticks % slots] = server->average;
    server->reported =
        server->in_transit[MAX(server->ticks - scenario->delay, 0) % slots] * now->error;
}

void server_run(struct server *server, const struct conditions *now, int64_t limit)
{
    double running = !now->is_stalled;
    double at_floor =
        level_at(server, now, running * (double)server->scale.min_limit, &server->backlog_at_floor);

    server->pace += ((double)limit - server->pace) / MAX(server->scenario->inertia, 1);
    server->used = running * server->pace;
    server->demand = 1000 * now->load;
    server->level = level_at(server, now, server->used, &server->backlog);
    server->ideal = ideal_limit(&server->scale, now);
    report(server, now);

    /* Piling onto a server that is overloaded anyway counts as no harm, so it earns nothing. */
    server->work += at_floor > 1 ? MIN(server->used, (double)server->ideal) : server->used;
    server->ideal_work += running * (double)server->ideal;
    server->requests += server->demand;
    server->harmed += server->level > 1 && at_floor <= 1 ? server->demand : 0;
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
