/* tidegate.next_batch() and tidegate.pace(), which a batch loop calls between batches. */
#include "foreground.h"
#include "pacers.h"

#include <catalog/pg_proc.h>
#include <executor/spi.h>
#include <funcapi.h>
#include <math.h>
#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <parser/parse_func.h>
#include <utils/acl.h>
#include <utils/builtins.h>
#include <utils/timestamp.h>

enum {
    /* The limit may change during a wait. */
    LONGEST_WAIT = 20000,
    /* A paused job must not look like a stuck transaction, or reach `transaction_timeout`. */
    LONGEST_TRANSACTION = 1000000,
};

/* What the caller has yet to tell the job. */
struct report {
    int64 done;
    struct tidegate_reading remaining;
};

struct request {
    const char *monitor;
    bool has_more;
    struct report report;
};

static void refuse_job(const char *monitor, struct tidegate_error load_error, bool is_full)
{
    if (load_error.code)
        ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
                errmsg("tidegate has no configuration, so paced jobs do not start"),
                errdetail("%s", pg_any_to_server(load_error.message,
                                                 (int)strlen(load_error.message), PG_UTF8)),
                errhint("Mend the file, then call pg_reload_conf()."));
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("there is no monitor named \"%s\"",
                   pg_any_to_server(monitor, (int)strlen(monitor), PG_UTF8)),
            is_full ? errdetail("Only the file's first %d monitors pace jobs.", PACERS_MAX) : 0);
}

/* False if there is no worker, and so no limit to go by. */
static bool ask_turn(const char *monitor, struct report *report, struct tidegate_turn *turn)
{
    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    int64 now = monotonic_us();
    struct named_pacer *named = pacers_find(&shared->pacers, monitor);
    bool has_worker = now < shared->limits_expire_at;

    if (named) {
        tidegate_pacer_report(&named->pacer, now, (double)report->done, report->remaining);
        *report = (struct report){0};
    }
    if (named && has_worker) {
        *turn = tidegate_pacer_ask(&named->pacer, now);
    } else if (has_worker) {
        struct tidegate_error load_error = shared->load_error;
        bool is_full = shared->pacers.count == PACERS_MAX;

        LWLockRelease(shared->lock);
        refuse_job(monitor, load_error, is_full);
    }
    LWLockRelease(shared->lock);
    return has_worker;
}

static double microseconds_in(Datum interval)
{
    return 1e6 * DatumGetFloat8(
                     DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval));
}

/* Both routines take the monitor and `done` first. */
static struct request request_of(FunctionCallInfo fcinfo, int remaining_argument)
{
    shared_require();
    /* A strict function would answer null at once, and the loop would run unpaced. */
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("monitor and done must not be null"));
    bool knows_remaining = !PG_ARGISNULL(remaining_argument);
    int64 remaining = knows_remaining ? PG_GETARG_INT64(remaining_argument) : 0;

    if (PG_GETARG_INT64(1) < 0 || remaining < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("done and remaining must not be negative"));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *given = text_to_cstring(PG_GETARG_TEXT_PP(0));

    return (struct request){
        .monitor = pg_server_to_any(given, (int)strlen(given), PG_UTF8),
        .has_more = !knows_remaining || remaining > 0,
        .report = {PG_GETARG_INT64(1), {knows_remaining, (double)remaining}},
    };
}

/* Gives the next batch's size, or 0 after `timeout` microseconds. */
static int64 await_turn(struct request *request, double timeout)
{
    foreground_skip_statement();
    foreground_expect_batch(false);
    int64 began = monotonic_us();

    for (int64 heard_at = began;;) {
        struct tidegate_turn turn = {.wait = PG_INT64_MAX};
        bool has_worker = ask_turn(request->monitor, &request->report, &turn);
        int64 now = monotonic_us();

        if (!turn.wait) {
            foreground_expect_batch(request->has_more);
            return turn.batch;
        }
        /* The timeout waits for a worker, or a loop would never learn that there is none. */
        if (!has_worker)
            check_worker_timeout(heard_at);
        else if ((double)(now - began) >= timeout)
            return 0;
        else
            heard_at = now;
        wait_for_latch(Min(turn.wait, LONGEST_WAIT));
    }
}

PG_FUNCTION_INFO_V1(tidegate_sql_pace);
Datum tidegate_sql_pace(PG_FUNCTION_ARGS)
{
    struct request request = request_of(fcinfo, 2);
    double timeout = PG_ARGISNULL(3) ? INFINITY : microseconds_in(PG_GETARG_DATUM(3));

    PG_RETURN_INT64(await_turn(&request, timeout));
}

static Oid pace_function(void)
{
    static const Oid types[] = {TEXTOID, INT8OID, INT8OID, INTERVALOID};
    List *name = list_make2(makeString("tidegate"), makeString("pace"));

    return LookupFuncName(name, lengthof(types), types, false);
}

/* One grant, on pace(), lets a role spend a budget by either routine. */
static void require_right_to(Oid pace)
{
#if PG_VERSION_NUM < 160000
    AclResult right = pg_proc_aclcheck(pace, GetUserId(), ACL_EXECUTE);
#else
    AclResult right = object_aclcheck(ProcedureRelationId, pace, GetUserId(), ACL_EXECUTE);
#endif

    if (right != ACLCHECK_OK)
        aclcheck_error(right, OBJECT_FUNCTION, "pace");
}

/* It waits straight after a commit, and so with no snapshot. SQL would take one first, and while
 * that lasts no page can be pruned: clients' updates of busy rows would move them to new pages. */
PG_FUNCTION_INFO_V1(tidegate_sql_next_batch);
Datum tidegate_sql_next_batch(PG_FUNCTION_ARGS)
{
    struct request request = request_of(fcinfo, 3);
    Oid pace = pace_function();
    int64 batch = 0;
    TupleDesc columns = NULL;

    SPI_connect_ext(castNode(CallContext, fcinfo->context)->atomic ? 0 : SPI_OPT_NONATOMIC);
    while (!batch) {
        require_right_to(pace);
        foreground_skip_transaction();
        SPI_commit_and_chain();
        batch = await_turn(&request, LONGEST_TRANSACTION);
    }
    SPI_finish();

    get_call_result_type(fcinfo, NULL, &columns);
    HeapTuple row =
        heap_form_tuple(BlessTupleDesc(columns), (Datum[]){Int64GetDatum(batch)}, (bool[]){false});
    return HeapTupleGetDatum(row);
}
