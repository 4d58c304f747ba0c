#include "evaluate.h"

#include "hooks.h"

#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    JOB_STAGGER = 600,
    METRICS_MAX = 8,
    SCRATCH_MAX = 4096,
};

struct job {
    int64_t limit;
    double late_work;
    double metrics[METRICS_MAX];
    alignas(max_align_t) char scratch[SCRATCH_MAX];
};

static bool is_backlog(const struct fit_case *drawn)
{
    return drawn->scenario.response == RESPONSE_BACKLOG || drawn->scenario.response == RESPONSE_LAG;
}

static void ask_policy(const struct fit_case *drawn, struct job *job,
                       const struct tidegate_signal_sample *sample,
                       const struct tidegate_readings *readings)
{
    const struct tidegate_monitor_calls *calls = adaptive_monitor_hook.calls;
    const struct tidegate_bounds bounds = {sizeof bounds, drawn->scale.min_limit,
                                           drawn->scale.max_limit, 1};
    const struct tidegate_tick tick = {
        sizeof tick,
        .bounds = &bounds,
        .readings = readings,
        .limit = job->limit,
        .applied = job->limit,
        .scratch = job->scratch,
        .metrics = job->metrics,
        .sample_count = 1,
        .samples = &sample,
    };
    struct tidegate_decision decision = {sizeof decision, .limit = job->limit};

    (void)calls->decide(&tick, &decision);
    job->limit = MAX(bounds.min_limit, MIN(bounds.max_limit, decision.limit));
}

static void take_sample(const struct fit_case *drawn, struct tidegate_signal_sample *sample,
                        const struct server *server)
{
    sample->is_timed = drawn->has_hints;
    sample->is_backlog = drawn->has_hints && is_backlog(drawn);
    sample->is_new = drawn->has_hints
                         ? !server->sensor.age
                         : !sample->reading.known || server->reported != sample->reading.value;
    sample->reading = (struct tidegate_reading){true, server->reported};
}

static double fairness_of(const struct fit_case *drawn, const struct job *jobs)
{
    double least = INFINITY;
    double most = 1;

    for (int index = 0; index < drawn->jobs; index++) {
        least = MIN(least, jobs[index].late_work);
        most = MAX(most, jobs[index].late_work);
    }
    return least / most;
}

struct outcome evaluate_case(const struct fit_case *drawn)
{
    struct server server = {&drawn->scenario, drawn->scale};
    struct tidegate_signal_sample sample = {sizeof sample, "signal", 1};
    struct job jobs[CASE_JOBS_MAX];
    double peak = 0;

    if (adaptive_monitor_hook.scratch_size > SCRATCH_MAX)
        abort();
    server.scale.min_limit *= drawn->jobs;
    for (int index = 0; index < CASE_JOBS_MAX; index++)
        jobs[index] = (struct job){drawn->scale.min_limit};
    for (int tick = 0; tick < drawn->ticks; tick++) {
        int running = MIN(drawn->jobs, 1 + tick / JOB_STAGGER);
        int64_t total = 0;

        if (tick == drawn->settling)
            server.work = server.ideal_work = server.requests = server.harmed = peak = 0;
        for (int index = 0; index < running; index++)
            total += jobs[index].limit;
        server_run(&server, &drawn->conditions[tick], total);
        take_sample(drawn, &sample, &server);
        peak = MAX(peak, server.level);

        struct tidegate_readings readings = server_readings(&server, 1);
        readings.demand.known = drawn->has_demand;
        for (int index = 0; index < running; index++) {
            double work = server.used * (double)jobs[index].limit / (double)total;

            jobs[index].late_work += 3 * tick >= 2 * drawn->ticks ? work : 0;
            readings.used.value = work * drawn->efficiency;
            ask_policy(drawn, &jobs[index], &sample, &readings);
        }
    }
    return (struct outcome){server_share(&server), server_harm(&server),
                            is_backlog(drawn) ? peak : 0, fairness_of(drawn, jobs)};
}
