/* A vacuum counts its work in the server's cost units. While it is paced, those units are spent
 * from a monitor's pacer, and the pacer's waits take the place of the server's cost-based delay.
 * No setting is changed, so the server's own delay returns as soon as the hook stops asking.
 *
 * The server vacuums each table in a transaction of its own, and has no hook at its start. So each
 * commit in a process that may vacuum asks for the hook, which then sees what the next transaction
 * is. ANALYZE is left alone: it has a snapshot, so holding it would bloat every table. Each worker
 * of a parallel vacuum spends from the pacer itself, and the group's shared balance goes unused. */
#include "vacuum.h"

#include "../pacers.h"
#include "vacuum_age.h"
#include "vacuum_hook.h"
#include "vacuum_locks.h"

#include <access/parallel.h>
#include <access/xact.h>
#include <catalog/namespace.h>
#include <catalog/pg_inherits.h>
#include <commands/vacuum.h>
#include <miscadmin.h>
#include <storage/proc.h>
#include <utils/snapmgr.h>
#include <utils/wait_event.h>

enum {
    /* In microseconds. A sleeping vacuum looks this often at its limit, its age and its locks. */
    LONGEST_SLEEP = 10000,
    /* The cost units between two looks, while a vacuum runs on because it is in the way. */
    UNPACED_BATCH = 200,
    WARNING_SPACING = 60000000,
    /* A low limit can bloat a table as surely as a pause, so this much sleep is worth a warning. */
    SLEEP_BEFORE_WARNING = 600000000,
};

/* What the monitor has to say. */
struct answer {
    char monitor[TIDEGATE_NAME_MAX + 1]; /* empty if the file names none */
    bool has_pacer;
    int64 worker_silence;      /* 0 while the worker keeps the limits up to date */
    struct tidegate_turn turn; /* an endless wait without both of those */
};

/* The vacuum of one table. */
static struct table_vacuum {
    bool is_watched; /* the running transaction may turn out to be a vacuum, or is one */
    bool is_paced;
    bool has_enabled_costs; /* the server would not have counted them */
    struct vacuum_age age;
    int64 batch;
    int64 done;
    bool is_batch_charged;
} current;

static bool is_vacuum_command;
static bool has_hook;
static int64 warned_at;
static int64 slept_since_warning;

/* A parallel worker goes by the process that started it. */
static const PGPROC *leader(void)
{
    return MyProc->lockGroupLeader ? MyProc->lockGroupLeader : MyProc;
}

static bool has_status(uint8 flag)
{
    return leader()->statusFlags & flag;
}

static struct backend *leader_backend(void)
{
    return &shared->backends[leader() - ProcGlobal->allProcs];
}

/* Hold the lock. */
static const char *monitor_name(void)
{
    const struct vacuum_monitors *names = &shared->pacers.vacuums;

    return has_status(PROC_IS_AUTOVACUUM) ? names->automatic : names->manual;
}

static bool has_monitor(void)
{
    LWLockAcquire(shared->lock, LW_SHARED);
    bool is_named = *monitor_name();
    LWLockRelease(shared->lock);
    return is_named;
}

/* Hold the lock. What was done for a waiter's sake is free, or every vacuum would then stall to
 * pay for it. */
static struct named_pacer *report_batch(int64 now)
{
    struct named_pacer *named = pacers_find(&shared->pacers, monitor_name());

    if (named && current.is_batch_charged)
        tidegate_pacer_report(&named->pacer, now, (double)current.done,
                              (struct tidegate_reading){0});
    current.batch = current.done = 0;
    return named;
}

static struct answer ask_monitor(void)
{
    struct answer answer = {.turn.wait = PG_INT64_MAX};

    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    int64 now = monotonic_us();
    struct named_pacer *named = report_batch(now);

    strlcpy(answer.monitor, monitor_name(), sizeof answer.monitor);
    answer.has_pacer = named != NULL;
    answer.worker_silence = Max(now - shared->limits_expire_at + 1, 0);
    if (named && !answer.worker_silence)
        answer.turn = tidegate_pacer_ask(&named->pacer, now);
    LWLockRelease(shared->lock);
    return answer;
}

static bool may_warn(void)
{
    int64 now = monotonic_us();

    if (warned_at && now - warned_at < WARNING_SPACING)
        return false;
    warned_at = now;
    slept_since_warning = 0;
    return true;
}

static void warn_of_hold(const char *monitor)
{
    ereport(WARNING,
            errmsg("tidegate: monitor \"%s\" is holding up the vacuum of \"%s\"", monitor,
                   NameStr(current.age.table)),
            errdetail("Dead rows build up until the vacuum ends."),
            errhint("tidegate.status gives the monitor's limit, and the reason for it."));
}

static void warn_of_no_limit(const struct answer *answer)
{
    ereport(WARNING,
            errmsg("tidegate: the vacuum of \"%s\" is not paced, and follows the server's settings",
                   NameStr(current.age.table)),
            answer->has_pacer
                ? errdetail("The tidegate worker has not answered for %d ms.", worker_timeout)
                : errdetail("The file was refused, or monitor \"%s\" is not among its first %d.",
                            answer->monitor, PACERS_MAX));
}

/* An autovacuum worker, or a command for several tables, may have an old table still to come. */
static bool prevents_wraparound(void)
{
    bool has_more_tables = has_status(PROC_IS_AUTOVACUUM) || leader_backend()->vacuums_several;

    return has_status(PROC_VACUUM_FOR_WRAPAROUND) || vacuum_age_is_due(&current.age) ||
           (has_more_tables && vacuum_age_is_cluster_due());
}

/* Other jobs stop when they have no limit, but a server cannot do without vacuum. The wait for the
 * worker is there so that its restart does not break a pause. */
static bool has_lost_limit(const struct answer *answer)
{
    return !answer->has_pacer || answer->worker_silence > worker_timeout * INT64CONST(1000);
}

static void sleep_for(int64 wait)
{
    int64 began = monotonic_us();

    ResetLatch(MyLatch);
    if (!vacuum_hook_must_return())
        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                        (Min(wait, LONGEST_SLEEP) + 999) / 1000, WAIT_EVENT_VACUUM_DELAY);
    /* The code that checked for interrupts may be about to wait for what set the latch. */
    SetLatch(MyLatch);
    slept_since_warning += monotonic_us() - began;
}

/* Returns with a batch, or with none to let the vacuum reach its next check. False if the rest of
 * the table is not to be paced. */
static bool wait_for_batch(void)
{
    do {
        if (prevents_wraparound()) {
            ereport(LOG,
                    errmsg("tidegate: the vacuum of \"%s\" is not paced, to prevent wraparound",
                           NameStr(current.age.table)));
            return false;
        }
        struct answer answer = ask_monitor();

        if (!*answer.monitor)
            return false;
        if (has_lost_limit(&answer)) {
            warn_of_no_limit(&answer);
            return false;
        }
        current.is_batch_charged = !answer.turn.wait;
        if (!answer.turn.wait || vacuum_is_in_the_way()) {
            current.batch = answer.turn.wait ? UNPACED_BATCH : answer.turn.batch;
            return true;
        }
        bool is_stopped = answer.turn.wait == PG_INT64_MAX && !answer.worker_silence;

        if ((is_stopped || slept_since_warning >= SLEEP_BEFORE_WARNING) && may_warn())
            warn_of_hold(answer.monitor);
        sleep_for(answer.turn.wait);
        /* A step at a time soon leaves the pinned page, and does no harm if the pin is another's.
         */
    } while (!vacuum_hook_must_return() && !vacuum_may_block_cleanup());
    return true;
}

/* The server switches to the table's owner once it has the lock. A parallel worker starts as the
 * owner, and is ready once it has joined the group's balance. */
static bool is_table_open(void)
{
    return IsParallelWorker() ? VacuumSharedCostBalance != NULL : InSecurityRestrictedOperation();
}

static void begin_table(void)
{
    List *tables = vacuum_locked_tables();

    /* A command goes on to the TOAST table, while autovacuum takes that separately. */
    current.age = vacuum_age_read(tables, !has_status(PROC_IS_AUTOVACUUM));
    list_free(tables);
    current.is_paced = true;
    current.has_enabled_costs = !VacuumCostActive;
    VacuumCostActive = true;
}

static void end_table(void)
{
    if (current.done) {
        LWLockAcquire(shared->lock, LW_EXCLUSIVE);
        (void)report_batch(monotonic_us());
        LWLockRelease(shared->lock);
    }
    /* Never back on, since the failsafe may have turned it off. */
    if (current.has_enabled_costs)
        VacuumCostActive = false;
    current = (struct table_vacuum){0};
}

static bool should_keep_watching(void)
{
    if (!current.is_paced) {
        /* A vacuum declares itself before it takes a snapshot. */
        if (!has_status(PROC_IN_VACUUM))
            return !FirstSnapshotSet;
        if (!is_table_open())
            return true;
        begin_table();
    }
    current.done += VacuumCostBalance;
    VacuumCostBalance = 0;
    return current.done < current.batch || wait_for_batch();
}

static bool on_interrupt_check(void)
{
    if (current.is_watched && !should_keep_watching())
        end_table();
    return current.is_watched;
}

static bool may_vacuum(void)
{
    return is_vacuum_command || MyBackendType == B_AUTOVAC_WORKER ||
           (IsParallelWorker() && has_status(PROC_IN_VACUUM));
}

static void install_hook(void)
{
    has_hook = vacuum_hook_install(on_interrupt_check);
    if (!has_hook && may_warn())
        ereport(WARNING, errmsg("tidegate: vacuums cannot be paced in this release of PostgreSQL"));
}

static void end_transaction(XactEvent event, void *context pg_attribute_unused())
{
    if (!may_vacuum())
        return;
    /* Not at the commit itself, when it is too late for an error. */
    if (event == XACT_EVENT_PRE_COMMIT && has_monitor())
        install_hook();
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PARALLEL_PRE_COMMIT)
        return;
    end_table();
    is_vacuum_command &= event != XACT_EVENT_ABORT;
    if (event == XACT_EVENT_COMMIT && has_hook && has_monitor()) {
        current.is_watched = true;
        vacuum_hook_request();
    }
}

void vacuum_install(void)
{
    RegisterXactCallback(end_transaction, NULL);
}

static bool covers_several_tables(const VacuumStmt *statement)
{
    if (list_length(statement->rels) != 1)
        return true;
    const VacuumRelation *named = linitial(statement->rels);
    Oid table = RangeVarGetRelid(named->relation, NoLock, true);

    return OidIsValid(table) && find_inheritance_children(table, NoLock) != NIL;
}

void vacuum_begin_command(const Node *command)
{
    const VacuumStmt *statement = IsA(command, VacuumStmt) ? (const VacuumStmt *)command : NULL;

    is_vacuum_command = statement && statement->is_vacuumcmd;
    if (is_vacuum_command)
        leader_backend()->vacuums_several = covers_several_tables(statement);
    warned_at = slept_since_warning = 0;
}

void vacuum_end_command(void)
{
    is_vacuum_command = false;
    end_table();
}
