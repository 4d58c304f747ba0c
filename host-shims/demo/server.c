#include "server.h"

#include "failure.h"
#include "seconds.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TICK_SECONDS 0.025

/* Times are seconds since `start`. */
struct run {
    struct server *server;
    struct tidegate_error *error;
    double start;
    double length;
    struct load load;
    struct latencies latencies;
    int64_t limit;

    double ticked_at;
    double worst_since_tick;
    int64_t copied_at_tick;

    int samples_sent;
    size_t queries_sampled;
};

static double elapsed(const struct run *run)
{
    return seconds_now() - run->start;
}

/* All that pacing asks of a host: report what it measured, and apply the answer. */
static bool tick(struct run *run, double now)
{
    struct backfill *backfill = run->server->backfill;
    double used = (double)(backfill->copied - run->copied_at_tick) / (now - run->ticked_at);
    const struct tidegate_readings readings = {
        .size = sizeof readings,
        .signal = {true, run->worst_since_tick},
        .used = {true, used},
    };
    struct tidegate_pace pace = {.size = sizeof pace};

    if (tidegate_monitor_tick(run->server->monitor, TIDEGATE_NOW, &readings, &pace, run->error))
        return false;
    if (!run->limit)
        backfill->last_due = now; /* a pause earns no credit */
    run->limit = pace.limit;
    run->ticked_at = now;
    run->worst_since_tick = 0;
    run->copied_at_tick = backfill->copied;
    return true;
}

/* Latency counts from the scheduled arrival, so a busy server cannot hide its queue. */
static bool answer_query(struct run *run)
{
    struct load *load = &run->load;

    if (!store_report(run->server->backfill->from, load->first, load->shape.span, run->error))
        return false;
    double latency = (elapsed(run) - load->due) * 1000;
    run->worst_since_tick = fmax(run->worst_since_tick, latency);
    load_advance(load);
    return latencies_add(&run->latencies, latency, run->error);
}

static bool send_sample(struct run *run, double slice)
{
    const struct sample sample = {
        .number = ++run->samples_sent,
        .queries = (double)(run->latencies.count - run->queries_sampled) / slice,
        .p99 = latencies_p99(&run->latencies, run->queries_sampled),
        .limit = run->limit,
        .copied = run->server->backfill->copied,
    };

    run->queries_sampled = run->latencies.count;
    return write(run->server->samples[1], &sample, sizeof sample) == sizeof sample ||
           failure(run->error, "cannot pass a sample on: %m");
}

/* Does the one thing that is most overdue, or sleeps. A sample queues like the rest, so it covers
 * exactly the arrivals of its slice, and the last one ends the run with every query answered. */
static bool step(struct run *run)
{
    double now = elapsed(run);
    double slice = run->load.shape.wave_seconds / SAMPLES_PER_WAVE;
    double tick_due = run->ticked_at + TICK_SECONDS;
    double sample_due = (run->samples_sent + 1) * slice;
    double batch_due = backfill_due(run->server->backfill, run->limit);
    double first_due = fmin(run->load.due, fmin(batch_due, sample_due));

    if (tick_due <= now)
        return tick(run, now);
    if (first_due > now) {
        seconds_sleep_until(run->start + fmin(first_due, tick_due));
        return true;
    }
    if (run->load.due <= first_due)
        return answer_query(run);
    if (batch_due <= first_due)
        return backfill_step(run->server->backfill, batch_due, run->error);
    return send_sample(run, slice);
}

static void *serve(void *context)
{
    struct server *server = context;
    const struct backfill *backfill = server->backfill;
    int64_t copied_before = backfill->copied;
    struct run run = {
        .server = server,
        .error = &server->error,
        .start = seconds_now(),
        .length = server->waves * server->shape->wave_seconds,
        .ticked_at = -TICK_SECONDS,
        .copied_at_tick = copied_before,
    };
    bool working = true;

    load_start(&run.load, server->shape, server->waves);
    while (working && !server->stopping && run.samples_sent < server->waves * SAMPLES_PER_WAVE)
        working = step(&run);
    server->succeeded = working;
    server->outcome = (struct outcome){
        .rows_per_second = (double)(backfill->copied - copied_before) / run.length,
        .p99 = latencies_p99(&run.latencies, 0),
        .share_over_bound = latencies_share_over_bound(&run.latencies),
        .queries = run.latencies.count,
        .ran_out_of_rows = backfill->copied == backfill->total,
    };
    free(run.latencies.values);
    close(server->samples[1]);
    return NULL;
}

bool server_start(struct server *server, struct tidegate_error *error)
{
    if (pipe2(server->samples, O_CLOEXEC))
        return failure(error, "cannot make a pipe: %m");
    int fault = pthread_create(&server->thread, NULL, serve, server);
    if (!fault)
        return true;
    close(server->samples[0]);
    close(server->samples[1]);
    return failure(error, "cannot start the serving thread: %s", strerror(fault));
}

bool server_finish(struct server *server, struct tidegate_error *error)
{
    server->stopping = true;
    pthread_join(server->thread, NULL);
    close(server->samples[0]);
    return server->succeeded || failure(error, "%s", server->error.message);
}
