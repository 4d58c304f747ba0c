#include "jobs.h"

#include "lag.h"

static struct {
    int64 time;
    int64 most;
} batches;

struct job *job_find(struct job_table *table, const char *monitor)
{
    for (int index = 0; index < table->count; index++)
        if (!strcmp(table->members[index].monitor, monitor))
            return &table->members[index];
    return NULL;
}

static void add_job(void *context, const char *monitor)
{
    struct job_table *table = context;

    if (table->count < JOBS_MAX)
        strlcpy(table->members[table->count++].monitor, monitor, sizeof table->members->monitor);
}

static int64 limit_of(struct tidegate *library, const char *name)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(library, name);
    int64_t limit = 0;

    if (monitor)
        (void)tidegate_monitor_limit(monitor, TIDEGATE_NOW, &limit, NULL);
    tidegate_monitor_close(monitor);
    return limit;
}

void jobs_size_batches(int64 batch_time, int64 max_batch)
{
    batches.time = batch_time;
    batches.most = max_batch;
}

void jobs_publish(struct tidegate *library)
{
    struct tidegate_status status = {.size = sizeof status};
    struct job_table table = {0};
    int64 limits[JOBS_MAX] = {0};

    (void)tidegate_status(library, &status);
    tidegate_each_instance(library, "monitors", add_job, &table);
    for (int index = 0; index < table.count; index++)
        limits[index] = limit_of(library, table.members[index].monitor);

    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    for (int index = 0; index < table.count; index++) {
        struct job *job = &table.members[index];
        const struct job *before = job_find(&shared->jobs, job->monitor);

        if (before)
            *job = *before;
        job->pacer.batch_time = batches.time;
        job->pacer.max_batch = batches.most;
        tidegate_pacer_set_limit(&job->pacer, monotonic_us(), limits[index]);
    }
    shared->jobs = table;
    shared->load_error = status.generation ? (struct tidegate_error){0} : status.last_reload;
    LWLockRelease(shared->lock);
}

bool jobs_tick(struct tidegate *library, struct tidegate_readings foreground,
               const struct standbys *standbys)
{
    bool has_work = false;

    for (int index = 0; index < shared->jobs.count; index++) {
        struct job *job = &shared->jobs.members[index];
        struct tidegate_monitor *monitor = tidegate_monitor_open(library, job->monitor);
        struct tidegate_readings readings = foreground;
        struct tidegate_pace pace = {.size = sizeof pace};

        LWLockAcquire(shared->lock, LW_EXCLUSIVE);
        tidegate_pacer_take(&job->pacer, monotonic_us(), &readings);
        has_work |= tidegate_pacer_has_work(&job->pacer, monotonic_us());
        LWLockRelease(shared->lock);

        if (monitor) {
            const struct tidegate_signal lag = {LAG_SIGNAL,
                                                lag_read(standbys, monitor, job->monitor)};

            readings.signal_count = 1;
            readings.signals = &lag;
            (void)tidegate_monitor_tick(monitor, TIDEGATE_NOW, &readings, &pace, NULL);
        }
        tidegate_monitor_close(monitor);

        LWLockAcquire(shared->lock, LW_EXCLUSIVE);
        tidegate_pacer_set_limit(&job->pacer, monotonic_us(), pace.limit);
        LWLockRelease(shared->lock);
    }
    return has_work;
}
