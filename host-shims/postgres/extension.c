/* What the server loads: its parameters, hooks and worker.
 *
 * This folder is the adapter: it measures the server, ticks the library in a background worker, and
 * lets SQL wait for a limit or make a request. jobs/ has the work that is built on that. The jobs
 * reach the adapter only through its SQL functions, except that a vacuum, which runs no SQL, spends
 * from a pacer directly. Only this file calls a job. */
#include "foreground.h"
#include "jobs/backfill_records.h"
#include "jobs/vacuum.h"
#include "worker.h"

#include <fmgr.h>
#include <miscadmin.h>
#include <tcop/utility.h>
#include <utils/guc.h>

PG_MODULE_MAGIC;

static ProcessUtility_hook_type next_utility_hook;

static void run_utility(PlannedStmt *statement, const char *text, bool is_read_only,
                        ProcessUtilityContext context, ParamListInfo parameters,
                        QueryEnvironment *environment, DestReceiver *receiver,
                        QueryCompletion *completion)
{
    if (context == PROCESS_UTILITY_TOPLEVEL) {
        foreground_skip_maintenance(statement->utilityStmt);
        vacuum_begin_command(statement->utilityStmt);
    }
    statement = records_intercept(statement);
    if (statement)
        (next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
            statement, text, is_read_only, context, parameters, environment, receiver, completion);
    if (context == PROCESS_UTILITY_TOPLEVEL)
        vacuum_end_command();
}

/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,readability-redundant-declaration) */
PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    if (!process_shared_preload_libraries_in_progress)
        return;
    DefineCustomIntVariable(
        "tidegate.worker_timeout", "How long a call waits for a worker that does not answer.", NULL,
        &worker_timeout, worker_timeout, 1, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
    shared_install();
    foreground_install();
    vacuum_install();
    next_utility_hook = ProcessUtility_hook;
    ProcessUtility_hook = run_utility;
    worker_install();
    MarkGUCPrefixReserved("tidegate");
}
