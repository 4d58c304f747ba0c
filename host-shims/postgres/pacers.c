#include "pacers.h"

#include "lag.h"

static struct {
    int64 time;
    int64 most;
} batches;
static struct vacuum_monitors vacuums;

struct named_pacer *pacers_find(struct pacer_table *table, const char *monitor)
{
    for (int index = 0; index < table->count; index++)
        if (!strcmp(table->members[index].monitor, monitor))
            return &table->members[index];
    return NULL;
}

static void add_pacer(void *context, const char *monitor)
{
    struct pacer_table *table = context;

    if (table->count < PACERS_MAX)
        strlcpy(table->members[table->count++].monitor, monitor, sizeof table->members->monitor);
}

static int64 limit_of(struct tidegate *library, const char *name)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(library, name);
    int64_t limit = 0;

    if (monitor)
        (void)tidegate_monitor_limit(monitor, TIDEGATE_NOW, &limit, NULL);
    tidegate_monitor_close(monitor);
    return lag_cap(name, limit);
}

void pacers_size_batches(int64 batch_time, int64 max_batch)
{
    batches.time = batch_time;
    batches.most = max_batch;
}

void pacers_assign_vacuums(const char *manual, const char *automatic)
{
    strlcpy(vacuums.manual, manual ? manual : "", sizeof vacuums.manual);
    strlcpy(vacuums.automatic, automatic ? automatic : "", sizeof vacuums.automatic);
}

void pacers_publish(struct tidegate *library)
{
    struct tidegate_status status = {.size = sizeof status};
    struct pacer_table table = {0};
    int64 limits[PACERS_MAX] = {0};

    (void)tidegate_status(library, &status);
    tidegate_each_instance(library, "monitors", add_pacer, &table);
    lag_replace_lost_holds(&table);
    for (int index = 0; index < table.count; index++)
        limits[index] = limit_of(library, table.members[index].monitor);

    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    for (int index = 0; index < table.count; index++) {
        struct named_pacer *named = &table.members[index];
        const struct named_pacer *before = pacers_find(&shared->pacers, named->monitor);

        if (before)
            *named = *before;
        named->pacer.batch_time = batches.time;
        named->pacer.max_batch = batches.most;
        tidegate_pacer_set_limit(&named->pacer, monotonic_us(), limits[index]);
    }
    /* A new worker that cannot read the file keeps the names, so that vacuums warn of the loss. */
    table.vacuums = status.generation ? vacuums : shared->pacers.vacuums;
    shared->pacers = table;
    shared->load_error = status.generation ? (struct tidegate_error){0} : status.last_reload;
    LWLockRelease(shared->lock);
}

bool pacers_tick(struct tidegate *library, struct tidegate_readings foreground,
                 const struct standbys *standbys)
{
    bool has_work = false;

    for (int index = 0; index < shared->pacers.count; index++) {
        struct named_pacer *named = &shared->pacers.members[index];
        struct tidegate_monitor *monitor = tidegate_monitor_open(library, named->monitor);
        struct tidegate_readings readings = foreground;
        struct tidegate_pace pace = {.size = sizeof pace};

        LWLockAcquire(shared->lock, LW_EXCLUSIVE);
        tidegate_pacer_take(&named->pacer, monotonic_us(), &readings);
        has_work |= tidegate_pacer_has_work(&named->pacer, monotonic_us());
        LWLockRelease(shared->lock);

        if (monitor) {
            const struct tidegate_signal lag = {LAG_SIGNAL,
                                                lag_read(standbys, monitor, named->monitor)};

            readings.signal_count = 1;
            readings.signals = &lag;
            (void)tidegate_monitor_tick(monitor, TIDEGATE_NOW, &readings, &pace, NULL);
            lag_plan_catch_up(standbys, named->monitor, &pace);
            pace.limit = lag_cap(named->monitor, pace.limit);
        }
        tidegate_monitor_close(monitor);

        LWLockAcquire(shared->lock, LW_EXCLUSIVE);
        tidegate_pacer_set_limit(&named->pacer, monotonic_us(), pace.limit);
        LWLockRelease(shared->lock);
    }
    return has_work;
}
