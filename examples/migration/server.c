#include "server.h"

#include "clock.h"
#include "cutover.h"
#include "failure.h"
#include "latencies.h"
#include "pacing.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAMPLES_ON_NEW_STORE = 4,
    SAMPLES_PER_EXPLANATION = 2,
};

/* Times are seconds since `start`. */
struct run {
    struct server *server;
    struct tidegate_error *error;
    double start;
    double slice; /* that one sample covers */
    struct load load;
    struct latencies latencies;

    struct pacing pacing;
    struct cutover cutover;
    struct routing routing;

    int samples_sent;
    int samples_since_move;
    size_t requests_sampled;
    char policy[TIDEGATE_NAME_MAX + 1];

    /* Where the outcome that is being measured began. */
    int first_sample;
    int64_t first_work;
};

static double elapsed(const struct run *run)
{
    return clock_now() - run->start;
}

static void sleep_until(const struct run *run, double due)
{
    double when = run->start + due;
    const struct timespec until = {(time_t)when, (long)(fmod(when, 1) * 1e9)};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Latency counts from the scheduled arrival, so neither a busy server nor a queue can hide. */
static bool acknowledge(void *context, const struct request *request)
{
    struct run *run = context;
    double latency = elapsed(run) - request->due;

    pacing_note_answer(&run->pacing, latency);
    expected_acknowledge(run->server->expected, request);
    return latencies_add(&run->latencies, latency * 1000, run->error);
}

static void refuse(void *context, const struct request *request, const char *reason)
{
    struct run *run = context;

    if (run->server->waves == UNTIL_MIGRATED && run->routing.counts[request->client].refused == 1)
        feed_say(&run->server->feed, STYLE_HOLD, "router: refusing %s clients' tips: %s",
                 client_name(request->client), reason);
}

/* Between ticks, so only a swap could have moved the limit. */
static bool watch_for_swap(struct run *run)
{
    struct tidegate_monitor_status status = {.size = sizeof status};

    if (tidegate_monitor_status(run->pacing.monitor, TIDEGATE_NOW, &status, run->error))
        return false;
    if (*run->policy && strcmp(run->policy, status.plugin) != 0) {
        feed_say(&run->server->feed, STYLE_GOOD,
                 "monitor: %s left the limit at %" PRId64 ", and %s goes on from %" PRId64,
                 run->policy, run->pacing.limit, status.plugin, status.limit);
        if (status.limit != run->pacing.limit)
            return failure(run->error, "the swap moved the limit");
    }
    memcpy(run->policy, status.plugin, sizeof run->policy);
    return true;
}

static bool tick(struct run *run, double now, double served_to)
{
    return watch_for_swap(run) && pacing_tick(&run->pacing, now, served_to, run->error) &&
           routing_sweep(&run->routing) &&
           (run->server->waves != UNTIL_MIGRATED || cutover_ask_gate(&run->cutover));
}

static bool take_request(struct run *run)
{
    const struct request request = run->load.next;

    load_advance(&run->load);
    return routing_submit(&run->routing, &request) && cutover_try_handover(&run->cutover);
}

static int64_t limit_in_force(const struct run *run)
{
    return run->cutover.phase == PHASE_MOVED ? 0 : run->pacing.limit;
}

static void take_outcome(struct run *run, struct outcome *outcome)
{
    const struct backfill *backfill = run->server->backfill;

    *outcome = (struct outcome){
        .rows_per_second = (double)(backfill_work(backfill) - run->first_work) /
                           ((run->samples_sent - run->first_sample) * run->slice),
        .p99 = latencies_p99(&run->latencies, 0),
        .share_over_bound = latencies_share_over_bound(&run->latencies),
        .requests = run->latencies.count,
        .ran_out_of_rows = backfill->copied == backfill->total,
    };
    memcpy(outcome->counts, run->routing.counts, sizeof run->routing.counts);
    run->first_work = backfill_work(backfill);
    run->first_sample = run->samples_sent;
    run->latencies.count = run->requests_sampled = 0;
}

static bool send_sample(struct run *run)
{
    static const char *const routes[] = {
        [PHASE_COPYING] = "old", [PHASE_DRAINING] = "queue", [PHASE_MOVED] = "new"};
    const struct backfill *backfill = run->server->backfill;
    int64_t head = 0;

    if (!backfill_head(backfill, &head, run->error))
        return false;
    const struct sample sample = {
        .number = ++run->samples_sent,
        .requests = (double)(run->latencies.count - run->requests_sampled) / run->slice,
        .p99 = latencies_p99(&run->latencies, run->requests_sampled),
        .limit = limit_in_force(run),
        .copied = backfill->copied,
        .lag = head - backfill->replayed,
        .route = routes[run->cutover.phase],
    };
    run->requests_sampled = run->latencies.count;
    run->samples_since_move += run->cutover.phase == PHASE_MOVED;
    feed_sample(&run->server->feed, &sample);
    if (run->samples_sent == run->server->split_after * run->server->samples_per_wave)
        take_outcome(run, &run->server->outcomes[0]);
    return true;
}

/* Does the one thing that is most overdue, or sleeps. A sample waits its turn like the rest, so
 * the last one ends the run with every request answered. */
static bool step(struct run *run)
{
    double now = elapsed(run);
    double tick_due = pacing_tick_due(&run->pacing, now);
    double sample_due = (run->samples_sent + 1) * run->slice;
    double batch_due = limit_in_force(run) ? pacing_batch_due(&run->pacing) : INFINITY;
    double first_due = fmin(run->load.next.due, fmin(batch_due, sample_due));

    if (tick_due <= now)
        return tick(run, now, fmin(now, first_due));
    if (first_due > now) {
        sleep_until(run, fmin(first_due, tick_due));
        return true;
    }
    if (run->load.next.due <= first_due)
        return take_request(run);
    if (batch_due <= first_due)
        return pacing_copy_batch(&run->pacing, batch_due, run->error);
    return send_sample(run);
}

static bool is_over(const struct run *run)
{
    int waves = run->server->waves;

    return waves == UNTIL_MIGRATED ? run->samples_since_move == SAMPLES_ON_NEW_STORE
                                   : run->samples_sent == waves * run->server->samples_per_wave;
}

static void begin(struct run *run, struct server *server)
{
    *run = (struct run){
        .server = server,
        .error = &server->error,
        .start = clock_now(),
        .first_work = backfill_work(server->backfill),
        .slice = server->shape->wave_seconds / server->samples_per_wave,
    };
    run->pacing = (struct pacing){.monitor = server->daemon->monitor, .backfill = server->backfill};
    run->routing = (struct routing){
        .router = server->daemon->router,
        .stores = server->stores,
        .acknowledge = acknowledge,
        .refuse = refuse,
        .context = run,
        .error = run->error,
    };
    run->cutover = (struct cutover){
        .gate = server->daemon->gate,
        .backfill = server->backfill,
        .routing = &run->routing,
        .feed = &server->feed,
        .explain_every = SAMPLES_PER_EXPLANATION * run->slice,
        .error = run->error,
    };
    load_start(&run->load, server->shape);
}

static void *serve(void *context)
{
    struct server *server = context;
    struct run run;

    begin(&run, server);
    bool working = routing_open(&run.routing) && pacing_start(&run.pacing, run.error);
    while (working && !server->stopping && !is_over(&run))
        working = step(&run);
    server->succeeded = working && routing_hang_up(&run.routing);
    expected_hang_up(server->expected);
    take_outcome(&run, &server->outcomes[run.first_sample > 0]);
    routing_close(&run.routing);
    free(run.latencies.values);
    feed_end(&server->feed);
    return NULL;
}

bool server_start(struct server *server, struct tidegate_error *error)
{
    if (!feed_open(&server->feed, error))
        return false;
    int fault = pthread_create(&server->thread, NULL, serve, server);
    if (!fault)
        return true;
    feed_end(&server->feed);
    feed_close(&server->feed);
    return failure(error, "cannot start the serving thread: %s", strerror(fault));
}

bool server_finish(struct server *server, struct tidegate_error *error)
{
    struct message unread;

    server->stopping = true;
    while (feed_read(&server->feed, &unread))
        continue; /* a full pipe would hold the thread up */
    pthread_join(server->thread, NULL);
    feed_close(&server->feed);
    return server->succeeded || failure(error, "%s", server->error.message);
}
