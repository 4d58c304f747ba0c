#include "serve/scheduler.h"

#include "serve/actuation.h"
#include "serve/job_warnings.h"
#include "serve/task.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    LONGEST_SLEEP_MS = 60000,
    STALL_MS = 2000,
    STOP_CHECK_US = 5000,
};

static struct tidegate_reading read_source(struct job_source *each, struct tidegate_error *fault)
{
    struct job *job = each->task.job;

    pthread_mutex_lock(&job->scheduler->lock);
    const struct source_terms terms = each->terms;
    each->terms.forgets_lost_series = false;
    pthread_mutex_unlock(&job->scheduler->lock);
    return source_read(&each->source, &terms, &job->cancelled, fault);
}

static void *run_source(void *task)
{
    struct job_source *each = task;
    struct job *job = each->task.job;
    struct tidegate_error fault = {0};
    struct tidegate_reading reading = job_source_is_written(each)
                                          ? read_source(each, &fault)
                                          : cgroup_usage_read(job->cgroups, job->cgroup_count);

    pthread_mutex_lock(&job->scheduler->lock);
    if (each->task.awaited && !atomic_load(&job->cancelled)) {
        each->reading = reading;
        each->is_lower_bound = each->source.gave_lower_bound;
        each->is_timed = source_measured_at(&each->source, &each->measured_at);
        each->awaits_demand = each->source.if_idle.known && job->sources[ROLE_DEMAND].task.job;
        if (each->awaits_demand) {
            each->task.awaited = false;
        } else {
            each->idleness = each->source.idleness;
            task_record(&each->task, &fault);
        }
    }
    return task_finish(&each->task);
}

static void give_up_on_source(struct job_source *each)
{
    struct tidegate_error fault = task_stuck(each->source.timeout_ms);

    each->reading = source_abandoned(&each->source, &each->terms, each->task.job->is_stopped);
    each->is_lower_bound = true;
    each->idleness = IDLENESS_NONE;
    each->is_timed = true;
    each->measured_at = monotonic_ms();
    task_record(&each->task, &fault);
}

static void begin_round(struct job *job, int64_t now)
{
    job->collecting = true;
    job->round_began = now;
    job->next_round = MAX(job->next_round, now - job->interval_ms / 2) + job->interval_ms;
    for (struct job_source *each = job->sources; each < job->sources + job->source_count; each++) {
        struct tidegate_error fault;

        each->is_repeated = each->reading.known && now + job->interval_ms / 2 < each->next_read;
        if (each->is_repeated)
            continue;
        each->next_read = now + each->source.keys[SOURCE_INTERVAL]->integer;
        each->reading.known = false;
        if (each->task.running)
            give_up_on_source(each);
        else if (each->task.job &&
                 !task_start(&each->task, run_source, now + each->source.timeout_ms, &fault))
            task_record(&each->task, &fault);
    }
}

/* Returns when the next awaited source is overdue, or NEVER if the round is complete. */
static int64_t await_sources(struct job *job, int64_t now)
{
    int64_t due = NEVER;

    for (struct job_source *each = job->sources; each < job->sources + job->source_count; each++) {
        if (each->task.awaited && now >= each->task.deadline)
            give_up_on_source(each);
        if (each->task.awaited)
            due = MIN(due, each->task.deadline);
    }
    return due;
}

/* Ends each read that gave NaN, now that the round has its demand. A demand that is repeated from
 * an earlier round does not show that none is arriving now, so the two are next read together. */
static void explain_nans(struct job *job)
{
    struct job_source *demand = &job->sources[ROLE_DEMAND];
    const struct tidegate_reading arriving = {demand->reading.known && !demand->is_repeated,
                                              demand->reading.value};

    for (struct job_source *each = job->sources; each < job->sources + job->source_count; each++) {
        struct tidegate_error fault;

        if (!each->awaits_demand)
            continue;
        each->awaits_demand = false;
        source_explain_nan(&each->source, &each->terms, arriving, &each->reading, &fault);
        each->is_lower_bound = each->source.gave_lower_bound;
        each->idleness = each->source.idleness;
        task_record(&each->task, &fault);
        demand->next_read = MIN(demand->next_read, each->reading.known ? each->next_read : 0);
    }
}

/* Estimates `used` for a job with no source for it. Otherwise a policy would raise the limit while
 * no job runs, and the next job would start at that limit. With no client of /check and no working
 * actuator, nothing can be using the limit, except clients of `pace`: the library puts their rate
 * in the place of a 0. */
static struct tidegate_reading infer_used(const struct job *job, struct tidegate_monitor *monitor)
{
    if (tidegate_monitor_has_clients(monitor, TIDEGATE_NOW, job->interval_ms))
        return (struct tidegate_reading){true, (double)job->limit};
    for (const struct job_actuator *each = job->actuators;
         each < job->actuators + job->actuator_count; each++)
        if (each->actuator.on_pause && !each->task.fault.code)
            return job->sources[ROLE_USED].reading;
    return (struct tidegate_reading){true, 0};
}

/* A source that gives no reading does not show that the job runs, so the limit must not rise. */
static struct tidegate_reading read_used(const struct job *job)
{
    const struct job_source *used = &job->sources[ROLE_USED];

    return job_source_is_written(used) && !used->reading.known ? (struct tidegate_reading){true, 0}
                                                               : used->reading;
}

static void tick_monitor(struct job *job, struct tidegate_monitor *monitor, int64_t now)
{
    struct tidegate_pace pace = {.size = sizeof pace};
    struct tidegate_signal signals[TIDEGATE_SIGNALS_MAX];
    struct tidegate_hint hints[TIDEGATE_SIGNALS_MAX + 1];
    struct tidegate_readings readings = {
        .size = sizeof readings,
        .signal = job->sources[ROLE_SIGNAL].reading,
        .override = job->sources[ROLE_OVERRIDE].reading,
        .used = job->infers_used ? infer_used(job, monitor) : read_used(job),
        .demand = job->sources[ROLE_DEMAND].reading,
        .remaining = job->sources[ROLE_REMAINING].reading,
        .signals = signals,
        .hints = hints,
        .quota_use = job->sources[ROLE_QUOTA_USE].reading,
    };

    for (size_t index = 0; index < job->source_count; index++) {
        struct job_source *each = &job->sources[index];
        /* Waiting for a slower source does not make this round's reading an old one. */
        int64_t age = each->measured_at < job->round_began ? now - each->measured_at : 0;

        each->gave_lower_bound = each->is_lower_bound;
        if (index >= ROLE_COUNT)
            signals[readings.signal_count++] =
                (struct tidegate_signal){each->signal, each->reading};
        if (each->signal && each->is_timed)
            hints[readings.hint_count++] =
                (struct tidegate_hint){.name = each->signal, .age = age, .is_timed = true};
    }
    pthread_mutex_lock(&job->scheduler->ticking);
    (void)tidegate_monitor_tick(monitor, TIDEGATE_NOW, &readings, &pace, NULL);
    pthread_mutex_unlock(&job->scheduler->ticking);
}

/* Actuators get at most the floor until every signal has been read once. The job may have run far
 * below `limit` before a restart, and nothing yet shows room for more. */
static bool awaits_a_signal(const struct tidegate_monitor_status *status)
{
    if (status->action == TIDEGATE_MANUAL || status->action == TIDEGATE_OFF ||
        status->action == TIDEGATE_OBSERVE)
        return false;
    for (size_t index = 0; index < status->signal_count; index++)
        if (!status->signals[index].raw.known && !status->signals[index].smoothed.known)
            return true;
    return false;
}

static void note_manual_limit(struct manual_limit *manual,
                              const struct tidegate_monitor_status *status, int64_t now)
{
    manual->is_set = status->action == TIDEGATE_MANUAL;
    manual->limit = status->limit;
    manual->ends_at = status->remaining ? now + MIN(status->remaining, NEVER - now) : 0;
    memcpy(manual->reason, status->reason, sizeof manual->reason);
}

/* A member of a fleet applies its share, and falls back the moment that runs out. */
static void keep_to_share(struct job *job, struct tidegate_monitor *monitor,
                          const struct tidegate_monitor_status *status, int64_t now)
{
    struct tidegate_member_report member;

    member.size = sizeof member;
    if (tidegate_member_report(monitor, TIDEGATE_NOW, &member, NULL))
        return;
    job->limit = awaits_a_signal(status) ? MIN(member.share, MAX(member.floor, 1)) : member.share;
    job->min_limit = MAX(member.floor, 1);
    job->is_stopped |= status->limit && !job->limit;
    if (member.share_lasts)
        job->next_refresh = MIN(job->next_refresh, now + member.share_lasts);
}

/* Learns the limit in force, after a tick if `tick` is set and one is needed. */
static void refresh_limit(struct job *job, bool tick, int64_t now)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(job->scheduler->library, job->name);
    struct tidegate_monitor_status status = {.size = sizeof status};

    job->next_refresh = NEVER;
    if (!monitor)
        return;
    /* Ticks that come through the API may stop, and the stale rule fires only on a tick. */
    if (tick && !job->reads_signals)
        tick = !tidegate_monitor_status(monitor, TIDEGATE_NOW, &status, NULL) && status.stale;
    if (tick)
        tick_monitor(job, monitor, now);
    if (!tidegate_monitor_status(monitor, TIDEGATE_NOW, &status, NULL)) {
        job->limit = awaits_a_signal(&status) ? MIN(status.limit, status.min_limit) : status.limit;
        job->min_limit = status.min_limit;
        job->is_stopped = status.action == TIDEGATE_STOP;
        if (status.remaining)
            job->next_refresh = now + MIN(status.remaining, LONGEST_SLEEP_MS);
        keep_to_share(job, monitor, &status, now);
        note_manual_limit(&job->manual, &status, now);
        job_set_terms(job, &status);
        job_warn_of_settings(job, &status);
    }
    tidegate_monitor_close(monitor);
}

/* A job works in rounds. Each starts the reads that are due, waits until all have ended or timed
 * out, and then ticks the monitor once with their readings. Between rounds the limit is read again
 * only when it may have moved, as when a pause ends. Returns when the job next needs attention. */
static int64_t advance_job(struct job *job, int64_t now)
{
    if (!job->collecting && now >= job->next_round)
        begin_round(job, now);
    int64_t due = await_sources(job, now);
    bool round_is_complete = job->collecting && due == NEVER;
    if (round_is_complete)
        explain_nans(job);
    if (round_is_complete || now >= job->next_refresh)
        refresh_limit(job, round_is_complete, now);
    job->collecting = due != NEVER;

    due = MIN(job->collecting ? due : job->next_round, job->next_refresh);
    for (size_t index = 0; index < job->actuator_count; index++) {
        int64_t actuator_due = actuation_advance(&job->actuators[index], now);
        due = MIN(due, actuator_due);
    }
    return due;
}

/* Does what is due, and returns when more is. */
static int64_t advance(struct scheduler *scheduler)
{
    eventfd_t wakes = 0;

    eventfd_read(scheduler->wake, &wakes);
    pthread_mutex_lock(&scheduler->lock);
    int64_t now = monotonic_ms();
    int64_t due = now + LONGEST_SLEEP_MS;
    for (struct job *job = scheduler->jobs; job; job = job->next) {
        int64_t job_due = advance_job(job, now);
        due = MIN(due, job_due);
    }
    int64_t retired_due = actuation_advance_retired(scheduler, now);
    due = MIN(due, retired_due);
    pthread_mutex_unlock(&scheduler->lock);
    return due;
}

static void *keep_schedule(void *context)
{
    struct scheduler *scheduler = context;

    for (;;) {
        atomic_store(&scheduler->due, monotonic_ms());
        int64_t due = advance(scheduler);
        int64_t now = monotonic_ms();

        if (atomic_load(&scheduler->is_stopping))
            return NULL;
        atomic_store(&scheduler->due, MAX(due, now));
        poll(&(struct pollfd){scheduler->wake, POLLIN}, 1, (int)MAX(due - now, 0));
    }
}

bool scheduler_start(struct scheduler *scheduler, struct tidegate_error *error)
{
    atomic_store(&scheduler->due, monotonic_ms());
    int cause = pthread_create(&scheduler->thread, NULL, keep_schedule, scheduler);
    if (!cause)
        return true;
    atomic_store(&scheduler->due, 0);
    return error_false(error, "cannot start a thread: %s", strerrordesc_np(cause));
}

bool scheduler_is_stalled(const struct scheduler *scheduler)
{
    int64_t due = atomic_load(&scheduler->due);

    return due && monotonic_ms() - due >= STALL_MS;
}

static bool lock_unless_stalled(const struct scheduler *scheduler, pthread_mutex_t *lock)
{
    const struct timespec deadline = wall_deadline(STALL_MS);

    return !scheduler_is_stalled(scheduler) && !pthread_mutex_timedlock(lock, &deadline);
}

bool scheduler_hold_ticks(struct scheduler *scheduler)
{
    return lock_unless_stalled(scheduler, &scheduler->ticking);
}

void scheduler_release_ticks(struct scheduler *scheduler)
{
    pthread_mutex_unlock(&scheduler->ticking);
}

/* On success the caller has `ticking`, so no call on the monitor can wait for a tick that hangs. */
static int open_between_ticks(struct scheduler *scheduler, const char *name,
                              struct tidegate_monitor **monitor)
{
    if (!scheduler_hold_ticks(scheduler))
        return TIDEGATE_BUSY;
    *monitor = tidegate_monitor_open(scheduler->library, name);
    if (*monitor)
        return TIDEGATE_OK;
    pthread_mutex_unlock(&scheduler->ticking);
    return TIDEGATE_NO_MEMORY;
}

static void close_between_ticks(struct scheduler *scheduler, struct tidegate_monitor *monitor)
{
    pthread_mutex_unlock(&scheduler->ticking);
    tidegate_monitor_close(monitor);
}

int scheduler_check(struct scheduler *scheduler, const char *name,
                    const struct tidegate_client *client, struct tidegate_permit *permit)
{
    struct tidegate_monitor *monitor = NULL;
    int result = open_between_ticks(scheduler, name, &monitor);

    if (result)
        return result;
    result = tidegate_monitor_check(monitor, TIDEGATE_NOW, client, permit, NULL);
    close_between_ticks(scheduler, monitor);
    return result;
}

/* Another member's reading is older, may be a lower bound, and says nothing of this machine. */
static void keep_to_own_readings(struct tidegate_monitor *monitor,
                                 struct tidegate_monitor_status *status)
{
    struct tidegate_member_report member = {.size = sizeof member};
    const struct tidegate_member_readings *own = &member.readings;

    if (tidegate_member_report(monitor, TIDEGATE_NOW, &member, NULL))
        return;
    status->stale = own->is_stale;
    for (size_t index = 0; index < status->signal_count; index++) {
        struct tidegate_signal_status *signal = &status->signals[index];

        signal->raw.known = false;
        for (size_t each = 0; each < own->signal_count; each++)
            if (!strcmp(own->signals[each].name, signal->name))
                signal->raw = own->signals[each].reading;
    }
}

static int read_status(struct scheduler *scheduler, const char *name,
                       struct tidegate_monitor_status *status)
{
    struct tidegate_monitor *monitor = NULL;
    int result = open_between_ticks(scheduler, name, &monitor);

    if (result)
        return result;
    result = tidegate_monitor_status(monitor, TIDEGATE_NOW, status, NULL);
    if (!result)
        keep_to_own_readings(monitor, status);
    close_between_ticks(scheduler, monitor);
    return result;
}

int scheduler_read_sure_status(struct scheduler *scheduler, const char *name,
                               struct tidegate_monitor_status *status)
{
    if (!lock_unless_stalled(scheduler, &scheduler->lock))
        return TIDEGATE_BUSY;
    int result = read_status(scheduler, name, status);
    const struct job *job = result ? NULL : job_named(scheduler->jobs, name);
    for (size_t index = 0; job && index < job->source_count; index++) {
        const struct job_source *each = &job->sources[index];
        const struct tidegate_signal_status *signal = job_source_signal(each, status);

        if (signal && each->gave_lower_bound)
            status->signals[signal - status->signals].raw.known = false;
    }
    pthread_mutex_unlock(&scheduler->lock);
    return result;
}

void scheduler_limit_moved(struct scheduler *scheduler, const char *monitor)
{
    pthread_mutex_lock(&scheduler->lock);
    struct job *job = job_named(scheduler->jobs, monitor);
    if (job) {
        refresh_limit(job, false, monotonic_ms());
        eventfd_write(scheduler->wake, 1);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_resumed(struct scheduler *scheduler, const char *monitor)
{
    pthread_mutex_lock(&scheduler->lock);
    struct job *job = job_named(scheduler->jobs, monitor);
    if (job)
        job_forget_lost_series(job);
    pthread_mutex_unlock(&scheduler->lock);
}

/* Takes the job out of the list, if the list has one with the same settings. */
static struct job *take_same(struct job **list, const struct job *wanted)
{
    while (*list && !job_is_same(*list, wanted))
        list = &(*list)->next;
    struct job *same = *list;
    if (same)
        *list = same->next;
    return same;
}

void scheduler_replace_jobs(struct scheduler *scheduler, struct job *list)
{
    pthread_mutex_lock(&scheduler->lock);
    struct job *retired = scheduler->jobs;
    scheduler->jobs = list;
    for (struct job **link = &scheduler->jobs; *link; link = &(*link)->next) {
        struct job *same = take_same(&retired, *link);

        if (same) {
            same->next = (*link)->next;
            job_forget_lost_series(same);
            job_release(*link);
            *link = same;
        } else {
            (*link)->scheduler = scheduler;
        }
        (*link)->next_refresh = 0;
    }
    actuation_retire(scheduler, retired);
    eventfd_write(scheduler->wake, 1);
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_apply_again(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    for (struct job *job = scheduler->jobs; job; job = job->next)
        for (size_t index = 0; index < job->actuator_count; index++)
            job->actuators[index].has_tried = false;
    eventfd_write(scheduler->wake, 1);
    pthread_mutex_unlock(&scheduler->lock);
}

static bool has_tasks(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    bool has_any = scheduler->running_tasks > 0;
    pthread_mutex_unlock(&scheduler->lock);
    return has_any;
}

void scheduler_stop(struct scheduler *scheduler)
{
    atomic_store(&scheduler->is_stopping, true);
    pthread_mutex_lock(&scheduler->lock);
    jobs_release(scheduler->jobs);
    jobs_release(scheduler->retired);
    scheduler->jobs = scheduler->retired = NULL;
    pthread_mutex_unlock(&scheduler->lock);
    eventfd_write(scheduler->wake, 1);
    if (atomic_load(&scheduler->due))
        pthread_join(scheduler->thread, NULL);
    while (has_tasks(scheduler))
        usleep(STOP_CHECK_US);
}
