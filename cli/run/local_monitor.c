/* A job starts at its ceiling, which may be far above what it can do. A policy that began there
 * would size its steps by a rate that was never reached. So the ceiling is set as an operator would
 * set it, and pacing resumes from the job's real rate when the service first needs it. */
#include "run/local_monitor.h"

#include "util/cgroup.h"
#include "util/error.h"
#include "util/monotonic.h"
#include "util/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <tidegate/host/controls.h>

enum {
    /* In microseconds. A tick with no new reading is skipped, so a slow source sets its own pace.
     */
    TICK = 100000,
    /* Without a reading for this long, the job goes to its floor. */
    LOST_AFTER = 500000,
    /* A counter that still has no rate after this many reads starts the job at its floor. */
    FIRST_READS_MAX = 2,
};

static const double rate_kept = 0.8; /* at each tick */
static const double full_quota = 0.9;
static const double scarce_quota = 0.5;

static int find_cgroup(struct local_monitor *local, const char *path)
{
    local->cgroup = realpath(path, NULL);
    if (!local->cgroup)
        return command_fail(EXIT_REFUSED, "--cgroup: cannot find %s: %m", path);
    struct cpu_quota quota = cgroup_find_quota_above(local->cgroup);
    if (!(quota.cores > 0))
        return command_fail(EXIT_REFUSED, "--cgroup: %s is not a cgroup with a CPU quota", path);
    if (cgroup_cpu_usage(quota.folder) < 0)
        return command_fail(EXIT_REFUSED, "--cgroup: cannot read the processor time of %s", path);
    return EXIT_OK;
}

int local_monitor_open(struct local_monitor *local, struct pacing_state *state,
                       const struct arguments *arguments)
{
    const char *cgroup = command_option_value(arguments, "cgroup");
    struct tidegate_monitor_status status = {.size = sizeof status};
    struct pacing_config *config = &local->config;

    local->state = state;
    int code = pacing_config_open(config, arguments, state->bounds);
    if (code)
        return code;
    local->monitor = tidegate_monitor_open(config->library, PACING_MONITOR);
    if (!local->monitor || tidegate_monitor_status(local->monitor, TIDEGATE_NOW, &status, NULL))
        return command_fail(EXIT_REFUSED, "out of memory");
    local->sampler = (struct sampler){
        .state = state,
        .source = &config->source,
        .demand = config->demand.keys ? &config->demand : NULL,
        .terms = {.stale_after = status.stale_after,
                  .stop_at = config->stop_at,
                  .partial_from = {true, config->busy},
                  .heeds_demand = source_signal_heeds_demand(&status, 0)},
        .interval = config->interval_ms * 1000,
    };
    return cgroup ? find_cgroup(local, cgroup) : EXIT_OK;
}

static bool fix_limit(struct local_monitor *local, int64_t limit)
{
    const struct tidegate_manual_limit manual = {sizeof manual, limit};

    return !tidegate_monitor_set_limit(local->monitor, TIDEGATE_NOW, &manual, NULL);
}

/* If memory runs out, the next tick tries again. */
static void begin_pacing(struct local_monitor *local)
{
    const struct pacing_bounds *bounds = &local->state->bounds;
    double rate = fmin(fmax(local->recent_rate, (double)bounds->floor), (double)bounds->ceiling);

    local->is_pacing = fix_limit(local, (int64_t)rate) &&
                       !tidegate_monitor_resume(local->monitor, TIDEGATE_NOW, NULL, NULL);
}

/* This process's own quota may not be the service's, so a full one alone is no reason to slow. */
static bool needs_pacing(const struct local_monitor *local,
                         const struct tidegate_readings *readings)
{
    return readings->override.value > 0 ||
           (readings->signal.known && readings->signal.value >= local->config.busy) ||
           (local->cgroup && readings->quota_use.value >= full_quota);
}

static const char *source_name(const struct local_monitor *local)
{
    return source_settings[local->config.source.kind].name;
}

static void explain_missing(const struct local_monitor *local, const struct sample *sample,
                            struct tidegate_error *why)
{
    error_format(why, TIDEGATE_BAD_REQUEST, "no reading from --%s: %s", source_name(local),
                 sample->fault.code      ? sample->fault.message
                 : sample->reading.known ? "its last sample is too old"
                                         : "the counter has no rate yet");
    name_options_in(why);
}

static void describe(const struct local_monitor *local, const struct sample *sample,
                     const struct tidegate_monitor_status *status, bool is_lost)
{
    struct pacing_state *state = local->state;

    if (status->signal.known) {
        state->loss.code = TIDEGATE_OK;
        snprintf(state->status, sizeof state->status, "%s %s%s, busy %s", source_name(local),
                 real_round(status->signal.value).text,
                 local->config.source.kind == SOURCE_PROBE ? " ms" : "",
                 real_round(status->busy).text);
        return;
    }
    snprintf(state->status, sizeof state->status, "no reading from --%s", source_name(local));
    if (is_lost) {
        explain_missing(local, sample, &state->loss);
        error_prefix(&state->loss,
                     "the job %s: ", status->limit ? "is held at its floor" : "waits");
    }
}

/* Needs the lock. Returns whether the monitor took the reading. */
static bool tick(struct local_monitor *local, const struct sample *sample,
                 struct tidegate_reading quota_use, int64_t now)
{
    const struct pacing_config *config = &local->config;
    struct tidegate_monitor_status status = {.size = sizeof status};
    struct tidegate_pace pace = {.size = sizeof pace};
    bool is_lost = local->missing_since && now - local->missing_since >= LOST_AFTER;
    /* A probe that has only just ended is not an old one, however long it took. */
    const struct tidegate_hint hint = {
        .age = config->source.kind == SOURCE_PROBE ? 0 : MAX(now / 1000 - sample->measured_at, 0),
        .is_timed = sample->is_timed,
    };
    struct tidegate_readings readings = {
        .size = sizeof readings,
        .signal = sample->reading,
        .override = {true, is_lost},
        .demand = sample->demand,
        .hints = &hint,
        .hint_count = 1,
        .quota_use = quota_use,
    };

    /* A lower bound that is under --stop-at does not show that a stop is over. */
    if (!local->state->limit && sample->is_lower_bound &&
        sample->reading.value < config->stop_at.value)
        readings.signal.known = false;
    tidegate_pacer_take(&local->state->pacer, now, &readings);
    local->recent_rate = fmax(readings.used.value, local->recent_rate * rate_kept);
    if (!local->is_pacing && needs_pacing(local, &readings))
        begin_pacing(local);

    (void)tidegate_monitor_tick(local->monitor, TIDEGATE_NOW, &readings, &pace, NULL);
    (void)tidegate_monitor_status(local->monitor, TIDEGATE_NOW, &status, NULL);
    pacing_set_limit(local->state, now, pace.limit);
    if (readings.signal.known == sample->reading.known) {
        describe(local, sample, &status, is_lost);
        if (status.signal.known || !local->missing_since)
            local->missing_since = status.signal.known ? 0 : now;
    }
    return status.signal.known;
}

static struct tidegate_reading take_quota_use(struct local_monitor *local, int64_t now)
{
    return tidegate_quota_meter_take_from(&local->quota, local->cgroup, now);
}

/* Probes cost the service, so they come quickly only while they must measure short stalls. A job at
 * its ceiling needs just one sign of trouble, but under a full quota of its own this process stalls
 * too, and few of its probes meet a stall. A quota that is guarded needs no probes to find it. */
static bool needs_quick_probes(const struct local_monitor *local)
{
    if (local->state->limit >= local->state->bounds.ceiling)
        return local->quota.last.value >= full_quota;
    return local->guard.use < scarce_quota;
}

/* Needs the lock, and lets go of it meanwhile. Gives when to call it again. */
static int64_t guard_quota(struct local_monitor *local, int64_t now)
{
    struct pacing_state *state = local->state;
    bool is_guarded = local->is_pacing && local->quota.cores > 0;
    int64_t due = local->guard.marks->at + QUOTA_GUARD_STEP;

    if (now < due)
        return due;
    pthread_mutex_unlock(&state->lock);
    int64_t usage = is_guarded ? cgroup_cpu_usage(local->quota.folder) : -1;
    quota_guard_note(&local->guard, monotonic_us(), usage, local->quota.cores);
    pthread_mutex_lock(&state->lock);
    state->is_quota_spent = quota_guard_is_spent(&local->guard);
    local->sampler.is_sparing = !needs_quick_probes(local);
    return is_guarded ? now + QUOTA_GUARD_STEP : INT64_MAX;
}

static void *keep_ticking(void *context)
{
    struct local_monitor *local = context;
    struct pacing_state *state = local->state;
    struct tidegate_ticker ticker = {0};
    struct sample sample;

    pthread_mutex_lock(&state->lock);
    for (int64_t due = 0; pacing_sleep(state, due);) {
        int64_t guards_at = guard_quota(local, monotonic_us());
        int64_t now = monotonic_us();
        int64_t wait = tidegate_ticker_wait(&ticker, now, TICK);

        due = MIN(now + wait, guards_at);
        if (wait || !sampler_take(&local->sampler, now, &sample))
            continue;
        pthread_mutex_unlock(&state->lock);
        struct tidegate_reading quota_use = take_quota_use(local, now);
        pthread_mutex_lock(&state->lock);
        tick(local, &sample, quota_use, monotonic_us());
    }
    pthread_mutex_unlock(&state->lock);
    return NULL;
}

/* Needs the lock. */
static bool take_first_reading(struct local_monitor *local, struct tidegate_error *fault)
{
    const struct source *source = &local->config.source;
    struct sample sample = {0};

    while (!sample.reading.known && !sample.fault.code &&
           (local->sampler.reads < FIRST_READS_MAX || local->sampler.has_news))
        if (!sampler_take(&local->sampler, monotonic_us(), &sample))
            pacing_await(local->state, monotonic_us() + TICK);
    if (source->kind == SOURCE_PROBE && sample.reading.known && sample.is_lower_bound) {
        sample.reading.known = false;
        error_format(&sample.fault, TIDEGATE_BUSY, "no answer in %s",
                     duration_format(source->timeout_ms).text);
    }
    bool is_warming_up = !sample.reading.known && !sample.fault.code;
    if (is_warming_up)
        begin_pacing(local);
    else if (!fix_limit(local, local->state->bounds.ceiling))
        return error_false(fault, "out of memory");
    if (tick(local, &sample, (struct tidegate_reading){0}, monotonic_us()) || is_warming_up)
        return true;
    explain_missing(local, &sample, fault);
    return false;
}

int local_monitor_start(struct local_monitor *local)
{
    struct tidegate_error fault;
    int code = sampler_start(&local->sampler);

    if (code)
        return code;
    (void)take_quota_use(local, monotonic_us());
    pthread_mutex_lock(&local->state->lock);
    bool is_alive = take_first_reading(local, &fault);
    pthread_mutex_unlock(&local->state->lock);
    if (!is_alive)
        return command_fail(EXIT_REFUSED, "%s", fault.message);
    return pacing_spawn(local->state, keep_ticking, local);
}

void local_monitor_close(struct local_monitor *local)
{
    source_forget(&local->config.source);
    source_forget(&local->config.demand);
    tidegate_monitor_close(local->monitor);
    tidegate_close(local->config.library);
    free(local->cgroup);
}
