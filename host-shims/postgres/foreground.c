#include "foreground.h"

#include "core_wait.h"

#include <access/xact.h>
#include <miscadmin.h>
#include <storage/proc.h>
#include <storage/procarray.h>
#include <utils/backend_status.h>
#include <utils/guc.h>
#include <utils/timestamp.h>

#if PG_VERSION_NUM < 160000
#define pgstat_get_local_beentry_by_index pgstat_fetch_stat_local_beentry
#endif

enum {
    LONGEST_WINDOW = 1000000,
    /* With fewer transactions beyond it, a quantile is mostly noise. */
    TAIL_WANTED = 5,
    /* Timing takes two system calls, so a busy server times only enough for this many. */
    TAIL_SAMPLED = 10,
    /* With no job running, it times this many times fewer. */
    RESTING_STRIDE = 8,
};

static bool is_foreground = true;
static bool is_skipped;
static bool is_sampled;
static int64 core_wait_before;

static pg_atomic_uint32 *pid_slot(const PGPROC *process)
{
    ptrdiff_t slot = process ? process - ProcGlobal->allProcs : MaxBackends;

    return shared && slot < MaxBackends ? &shared->foreground_pids[slot] : NULL;
}

static void announce(bool counts)
{
    pg_atomic_uint32 *slot = MyBackendType == B_BACKEND ? pid_slot(MyProc) : NULL;
    uint32 pid = counts ? (uint32)MyProcPid : 0;

    /* Reading first keeps the cache line shared. */
    if (slot && pg_atomic_read_u32(slot) != pid)
        pg_atomic_write_u32(slot, pid);
}

static void assign_foreground(bool value, void *extra pg_attribute_unused())
{
    announce(value && !is_skipped);
}

/* A transaction starts only once its backend has a core, and on a busy server the wait for one is
 * most of what the client sees. The two times overlap, so the longer is taken. */
static void time_if_sampled(bool counts)
{
    uint32 stride = pg_atomic_read_u32(&shared->stride);
    uint64 place = counts ? pg_atomic_fetch_add_u64(&shared->ended, 1) : 0;
    bool samples_next = is_foreground && place % stride == 0;
    int64 core_wait = is_sampled || samples_next ? core_wait_so_far() : 0;

    /* When traffic is light, one that began while it was heavy must count too. */
    if (counts && (is_sampled || stride == 1)) {
        int64 length = GetCurrentTimestamp() - GetCurrentTransactionStartTimestamp();

        tidegate_latencies_add(&shared->latencies,
                               Max(length, is_sampled ? core_wait - core_wait_before : 0));
    }
    is_sampled = samples_next;
    core_wait_before = core_wait;
}

/* Unlike the executor's hooks, this sees the wait for the disk and for synchronous standbys. */
static void end_transaction(XactEvent event, void *context pg_attribute_unused())
{
    if (MyBackendType != B_BACKEND ||
        (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE))
        return;
    /* A session's first transaction is its authentication. */
    time_if_sampled(is_foreground && !is_skipped && IsNormalProcessingMode());
    is_skipped = false;
    announce(is_foreground);
}

void foreground_install(void)
{
    DefineCustomBoolVariable(
        "tidegate.foreground", "Counts this session's transactions in the latency that paces jobs.",
        NULL, &is_foreground, true, PGC_USERSET, 0, NULL, assign_foreground, NULL);
    RegisterXactCallback(end_transaction, NULL);
}

void foreground_leave(void)
{
    if (is_foreground)
        SetConfigOption("tidegate.foreground", "off", PGC_USERSET, PGC_S_SESSION);
}

void foreground_skip_transaction(void)
{
    is_skipped = true;
    announce(false);
}

/* In milliseconds; 0 if none is running. */
static double longest_running_statement(void)
{
    TimestampTz now = GetCurrentTimestamp();
    TimestampTz earliest = now;
    int count = pgstat_fetch_stat_numbackends();

    for (int index = 1; index <= count; index++) {
        const PgBackendStatus *backend = &pgstat_get_local_beentry_by_index(index)->backendStatus;
        pg_atomic_uint32 *slot = backend->st_state == STATE_RUNNING
                                     ? pid_slot(BackendPidGetProc(backend->st_procpid))
                                     : NULL;

        /* A procedure is one statement, but may have committed since it began. */
        if (slot && pg_atomic_read_u32(slot) == (uint32)backend->st_procpid &&
            backend->st_xact_start_timestamp)
            earliest = Min(earliest, Max(backend->st_activity_start_timestamp,
                                         backend->st_xact_start_timestamp));
    }
    pgstat_clear_backend_activity_snapshot();
    return (double)(now - earliest) / 1000;
}

static uint64 count_timed(void)
{
    uint64 count = 0;

    for (size_t bucket = 0; bucket < lengthof(shared->latencies.counts); bucket++)
        count += __atomic_load_n(&shared->latencies.counts[bucket], __ATOMIC_RELAXED);
    return count;
}

void foreground_open(struct foreground_window *window)
{
    uint64 ended = pg_atomic_read_u64(&shared->ended);

    (void)tidegate_latencies_take(&shared->latencies, 1, NULL);
    *window = (struct foreground_window){monotonic_us(), ended, ended, true};
}

static void choose_stride(uint64 ended_lately, double quantile, bool has_work)
{
    double stride = (double)ended_lately * (1 - quantile) / TAIL_SAMPLED;

    pg_atomic_write_u32(&shared->stride, (uint32)Max(stride * (has_work ? 1 : RESTING_STRIDE), 1));
}

bool foreground_read(struct foreground_window *window, double quantile, bool has_work,
                     struct tidegate_readings *readings)
{
    int64 now = monotonic_us();
    int64 length = Max(now - window->opened_at, 1);
    uint64 ended = pg_atomic_read_u64(&shared->ended);
    uint64 timed = count_timed();
    /* After a sharp fall in traffic, some may have ended though none was timed. */
    bool is_empty = !timed && ended == window->ended_at_last_look;
    double stuck_for = is_empty ? longest_running_statement() : 0;
    /* One empty interval may be a gap in light traffic. */
    bool is_telling = is_empty ? window->was_empty || stuck_for > 0
                               : (double)timed * (1 - quantile) >= TAIL_WANTED;

    choose_stride(ended - window->ended_at_last_look, quantile, has_work);
    window->ended_at_last_look = ended;
    if (!is_telling && length < LONGEST_WINDOW)
        return false;
    readings->signal = tidegate_latencies_take(&shared->latencies, quantile, NULL);
    readings->signal = (struct tidegate_reading){true, Max(readings->signal.value, stuck_for)};
    readings->demand = (struct tidegate_reading){true, (double)(ended - window->ended_at_opening) *
                                                           1e6 / (double)length};
    *window = (struct foreground_window){now, ended, ended, is_empty};
    return true;
}
