#include "worker.h"

#include "foreground.h"
#include "lag.h"
#include "pacers.h"
#include "postgres_group.h"
#include "requests.h"

#include <miscadmin.h>
#include <postmaster/bgworker.h>
#include <postmaster/interrupt.h>
#include <storage/ipc.h>
#include <utils/guc.h>

enum {
    /* How late the worker may be, in microseconds, before jobs stop. */
    GRACE = 2000000
};

struct worker {
    int64 interval; /* in microseconds */
    double quantile;
    struct tidegate_ticker ticker;
    struct tidegate_quota_meter quota;
    struct tidegate *library;
    struct tidegate_dispatcher *dispatcher;
};

static char *config_file;

static void commit_settings(void *context, const struct tidegate_value *group,
                            const void *config pg_attribute_unused())
{
    struct worker *worker = context;

    worker->interval = group->items[POSTGRES_INTERVAL]->integer * 1000;
    worker->quantile = group->items[POSTGRES_QUANTILE]->number;
    pacers_size_batches(group->items[POSTGRES_BATCH]->integer * 1000,
                        group->items[POSTGRES_MAX_BATCH]->integer);
    pacers_assign_vacuums(group->items[POSTGRES_VACUUM_MONITOR]->text,
                          group->items[POSTGRES_AUTOVACUUM_MONITOR]->text);
    lag_ignore(group->items[POSTGRES_IGNORED_STANDBYS]);
}

/* Never as an ERROR, which would jump out of the library. */
static void log_line(void *context pg_attribute_unused(), enum tidegate_log_level level,
                     const char *message)
{
    ereport(level == TIDEGATE_LOG_INFO ? LOG : WARNING, errmsg("tidegate: %s", message));
}

static void withdraw_worker(int code pg_attribute_unused(), Datum argument pg_attribute_unused())
{
    LWLockReleaseAll();
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    shared->worker = NULL;
    shared->worker_exits++;
    shared->limits_expire_at = Min(shared->limits_expire_at, monotonic_us());
    shared->request_count = 0;
    shared->mailbox.is_posted = false;
    shared->mailbox.has_worker = false;
    LWLockRelease(shared->lock);
}

static void renew_limits_until(int64 next_tick)
{
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    shared->worker = MyLatch;
    shared->limits_expire_at = next_tick + GRACE;
    LWLockRelease(shared->lock);
}

static void open_library(struct worker *worker)
{
    static const struct tidegate_host_group group = {
        sizeof group, POSTGRES_GROUP, postgres_settings, postgres_prepare, commit_settings};
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = config_file,
        .host_group = &group,
        .log = log_line,
        .context = worker,
        .uses_library_clock = true,
        .frontier_unit = TIDEGATE_BYTES,
    };
    const struct tidegate_dispatcher_options requests = {
        .size = sizeof requests,
        .keeps_time = true,
        .extend_monitor_status = lag_extend_status,
        .resumed = lag_resumed,
    };
    struct tidegate_error error = {.message = "out of memory"};

    worker->library = tidegate_open(&options, &error);
    if (worker->library)
        worker->dispatcher = tidegate_dispatcher_open(worker->library, &requests, &error);
    if (!worker->dispatcher)
        ereport(FATAL, errmsg("tidegate cannot start: %s", error.message));
    pacers_publish(worker->library);
}

static void tick(struct worker *worker)
{
    static const struct tidegate_hint hints[] = {
        {"signal", .is_timed = true},
        {LAG_SIGNAL, .is_timed = true, .is_backlog = true},
    };
    struct tidegate_readings readings = {sizeof readings, .hint_count = lengthof(hints),
                                         .hints = hints};

    foreground_read(worker->quantile, &readings);
    readings.quota_use = tidegate_quota_meter_take(&worker->quota, monotonic_us());
    bool has_work = pacers_tick(worker->library, readings, standbys_read());
    foreground_choose_sample(readings.demand.value * (double)worker->interval / 1e6,
                             worker->quantile, has_work);
}

static void reload(struct tidegate *library)
{
    ConfigReloadPending = false;
    ProcessConfigFile(PGC_SIGHUP);
    (void)tidegate_reload(library, NULL);
    pacers_publish(library);
}

void tidegate_worker_main(Datum argument pg_attribute_unused())
{
    struct worker worker = {.interval = GRACE};

    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
    BackgroundWorkerUnblockSignals();
    /* No database, but a row in pg_stat_activity. */
    BackgroundWorkerInitializeConnection(NULL, NULL, 0);
    before_shmem_exit(withdraw_worker, 0);
    lag_start();
    open_library(&worker);
    /* What ended while there was no worker belongs to no tick. */
    foreground_read(1, &(struct tidegate_readings){.size = sizeof(struct tidegate_readings)});

    while (!ShutdownRequestPending) {
        if (ConfigReloadPending)
            reload(worker.library);
        if (tidegate_upkeep(worker.library))
            pacers_publish(worker.library);
        int64 now = monotonic_us();
        int64 wait = tidegate_ticker_wait(&worker.ticker, now, worker.interval);

        if (!wait)
            tick(&worker);
        renew_limits_until(now + wait);
        requests_answer(worker.library, worker.dispatcher);
        wait_for_latch(now + wait - monotonic_us());
    }
    tidegate_dispatcher_close(worker.dispatcher);
    tidegate_close(worker.library);
    /* The server restarts a worker that exits with 1, and forgets one that exits with 0. */
    proc_exit(1);
}

void worker_install(void)
{
    BackgroundWorker worker = {
        .bgw_name = "tidegate",
        .bgw_type = "tidegate",
        .bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
        .bgw_start_time = BgWorkerStart_ConsistentState,
        .bgw_restart_time = 1,
        .bgw_library_name = "tidegate",
        .bgw_function_name = "tidegate_worker_main",
    };

    DefineCustomStringVariable("tidegate.config_file", "The path of tidegate's configuration.",
                               "A relative path starts at the data directory.", &config_file,
                               "tidegate.conf", PGC_POSTMASTER, GUC_SUPERUSER_ONLY, NULL, NULL,
                               NULL);
    RegisterBackgroundWorker(&worker);
}
