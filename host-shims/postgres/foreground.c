#include "foreground.h"

#include "activity.h"
#include "util/core_wait.h"

#include <access/xact.h>
#include <common/pg_prng.h>
#include <miscadmin.h>
#include <nodes/parsenodes.h>
#include <storage/fd.h>
#include <storage/proc.h>
#include <storage/procarray.h>
#include <utils/guc.h>
#include <utils/timestamp.h>
#include <utils/wait_event.h>

enum {
    /* In microseconds. No longer wait for a core can be charged to the wrong transaction. */
    CORE_WAIT_SPACING = 1000,
    /* With no job running, a busy server times only enough for this many beyond the quantile. */
    TAIL_SAMPLED = 1,
};

static bool is_foreground = true;
static bool is_skipped;
static bool is_sampled;

static struct backend *backend_of(const PGPROC *process)
{
    ptrdiff_t slot = process ? process - ProcGlobal->allProcs : MaxBackends;

    return shared && slot < MaxBackends ? &shared->backends[slot] : NULL;
}

static void announce(bool counts)
{
    static bool has_cleared;
    struct backend *backend = MyBackendType == B_BACKEND ? backend_of(MyProc) : NULL;

    if (!backend)
        return;
    if (!has_cleared) {
        backend->connection = (struct tidegate_connection){0};
        backend->expects_batch = false;
    }
    has_cleared = true;
    pg_atomic_write_u32(&backend->pid, counts ? (uint32)MyProcPid : 0);
}

static void assign_foreground(bool value, void *extra pg_attribute_unused())
{
    announce(value && !is_skipped);
}

static int64 take_core_wait(int64 now)
{
    static bool has_tried;
    static struct core_wait wait = {.descriptor = -1};

    if (!has_tried && AcquireExternalFD()) {
        wait = core_wait_open();
        if (wait.descriptor < 0)
            ReleaseExternalFD();
    }
    has_tried = true;
    return core_wait_take(&wait, now, CORE_WAIT_SPACING);
}

/* A transaction starts only once its backend has a core, and on a busy or throttled server the wait
 * for one is most of what the client sees. The two times overlap, so the longer is taken. */
static void time_if_sampled(struct tidegate_connection *connection, bool counts)
{
    uint32 stride = pg_atomic_read_u32(&shared->stride);
    /* When traffic is light, one that began while it was heavy must count too. */
    bool is_timed = counts && (is_sampled || stride == 1);
    bool samples_next = is_foreground && pg_prng_uint32(&pg_global_prng_state) % stride == 0;
    int64 now = is_timed || samples_next ? monotonic_us() : 0;
    int64 core_wait = now ? take_core_wait(now) : 0;

    if (is_timed) {
        int64 length = GetCurrentTimestamp() - GetCurrentTransactionStartTimestamp();

        tidegate_meter_add(&shared->meter, connection, now,
                           Max(length, is_sampled ? core_wait : 0));
    } else if (counts) {
        tidegate_meter_skip(&shared->meter, connection);
    }
    is_sampled = samples_next;
}

/* PostgreSQL's own programs that read or write a whole database in one go. */
static bool is_bulk_tool(const char *application)
{
    static const char *const tools[] = {"pg_dump", "pg_dumpall", "pg_restore", "pg_amcheck"};

    for (size_t index = 0; !strncmp(application, "pg_", 3) && index < lengthof(tools); index++)
        if (!strcmp(application, tools[index]))
            return true;
    return false;
}

static bool is_background(const struct backend *backend, const char *application,
                          TimestampTz statement, TransactionId transaction)
{
    return statement == backend->skipped_statement || is_bulk_tool(application) ||
           (backend->expects_batch && TransactionIdIsValid(transaction));
}

/* Unlike the executor's hooks, this sees the wait for the disk and for synchronous standbys. */
static void end_transaction(XactEvent event, void *context pg_attribute_unused())
{
    struct backend *backend = backend_of(MyProc);

    if (MyBackendType != B_BACKEND || !backend ||
        (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE))
        return;
    TransactionId transaction = GetTopTransactionIdIfAny();
    /* A session's first transaction is its authentication. */
    bool counts =
        is_foreground && !is_skipped && IsNormalProcessingMode() &&
        !is_background(backend, application_name, GetCurrentStatementStartTimestamp(), transaction);

    time_if_sampled(&backend->connection, counts);
    backend->expects_batch &= !TransactionIdIsValid(transaction);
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

void foreground_skip_transaction(void)
{
    is_skipped = true;
    announce(false);
}

void foreground_skip_statement(void)
{
    struct backend *backend = backend_of(MyProc);

    foreground_skip_transaction();
    if (backend)
        backend->skipped_statement = GetCurrentStatementStartTimestamp();
}

/* These take as long as their table is large, which says nothing of the load. */
static bool is_maintenance(const Node *command)
{
    if (IsA(command, CopyStmt))
        return ((const CopyStmt *)command)->relation && !((const CopyStmt *)command)->is_from;
    return IsA(command, VacuumStmt) || IsA(command, IndexStmt) || IsA(command, ReindexStmt) ||
           IsA(command, ClusterStmt);
}

void foreground_skip_maintenance(const Node *command)
{
    if (is_maintenance(command))
        foreground_skip_statement();
}

void foreground_expect_batch(bool expects)
{
    struct backend *backend = backend_of(MyProc);

    if (backend)
        backend->expects_batch = expects;
}

/* Two locks are awaited by design, and for any length of time: a virtual transaction by commands
 * such as CREATE INDEX CONCURRENTLY, and an advisory lock by an application's standby. */
static bool is_blocked(const volatile PGPROC *process)
{
    uint32 event = process->wait_event_info;

    if (event == (PG_WAIT_LOCK | LOCKTAG_VIRTUALTRANSACTION) ||
        event == (PG_WAIT_LOCK | LOCKTAG_ADVISORY))
        return false;
    return event == WAIT_EVENT_SYNC_REP ||
           (event >= PG_WAIT_LOCK && event <= (PG_WAIT_LOCK | LOCKTAG_LAST_TYPE));
}

static void add_running_statements(void)
{
    /* Read first, so that a stall from here on is not charged to statements that have ended. */
    int64 now = monotonic_us();
    TimestampTz timestamp = GetCurrentTimestamp();

    pgstat_clear_backend_activity_snapshot();
    int count = pgstat_fetch_stat_numbackends();

    for (int index = 1; index <= count; index++) {
        const LocalPgBackendStatus *entry = pgstat_get_local_beentry_by_index(index);
        const PgBackendStatus *status = &entry->backendStatus;
        bool is_running = status->st_state == STATE_RUNNING && status->st_xact_start_timestamp;
        const PGPROC *process = is_running ? BackendPidGetProc(status->st_procpid) : NULL;
        struct backend *backend = backend_of(process);

        if (!backend || pg_atomic_read_u32(&backend->pid) != (uint32)status->st_procpid ||
            is_background(backend, status->st_appname, status->st_activity_start_timestamp,
                          entry->backend_xid))
            continue;
        struct tidegate_connection connection = backend->connection;
        /* A procedure is one statement, but may have committed since it began. */
        TimestampTz began =
            Max(status->st_activity_start_timestamp, status->st_xact_start_timestamp);

        tidegate_meter_add_unfinished(&shared->meter, &connection, now, timestamp - began,
                                      is_blocked(process));
    }
}

void foreground_read(double quantile, struct tidegate_readings *readings)
{
    add_running_statements();
    tidegate_meter_take(&shared->meter, monotonic_us(), quantile, readings);
}

void foreground_choose_sample(double transactions, double quantile, bool has_work)
{
    double stride = has_work ? 1 : transactions * (1 - quantile) / TAIL_SAMPLED;

    pg_atomic_write_u32(&shared->stride, (uint32)Max(stride, 1));
}
