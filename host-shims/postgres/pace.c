/* tidegate.pace(), which a batch loop calls between batches. */
#include "foreground.h"
#include "jobs.h"

#include <fmgr.h>
#include <math.h>
#include <mb/pg_wchar.h>
#include <utils/builtins.h>
#include <utils/timestamp.h>

enum {
    /* The limit may change during a wait. */
    LONGEST_NAP = 20000,
    /* Smaller batches would be mostly overhead. */
    SMALL_BATCH = 10,
};

/* What the caller has yet to tell the job. */
struct report {
    int64 done;
    struct tidegate_reading remaining;
};

struct turn {
    bool has_worker;
    int64 wait;
    int64 batch;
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
            is_full ? errdetail("Only the file's first %d monitors pace jobs.", JOBS_MAX) : 0);
}

/* A batch that follows the limit is short when the server is busy. */
static int64 batch_for(int64 limit)
{
    double batch = Max((double)limit * shared->batch_seconds, (double)Min(limit, SMALL_BATCH));

    return (int64)Min(batch, (double)shared->max_batch);
}

static struct turn ask_turn(const char *monitor, struct report *report)
{
    struct turn turn = {.wait = PG_INT64_MAX};

    LWLockAcquire(shared->lock, LW_EXCLUSIVE);
    int64 now = monotonic_us();
    struct job *job = job_find(&shared->jobs, monitor);

    turn.has_worker = now < shared->limits_expire_at;
    if (job) {
        tidegate_budget_spend(&job->budget, now, (double)report->done);
        if (report->remaining.known)
            job->remaining = report->remaining;
        *report = (struct report){0};
    }
    if (job && turn.has_worker) {
        turn.wait = tidegate_budget_wait(&job->budget, now);
        turn.batch = batch_for(job->budget.limit);
    } else if (turn.has_worker) {
        struct tidegate_error load_error = shared->load_error;
        bool is_full = shared->jobs.count == JOBS_MAX;

        LWLockRelease(shared->lock);
        refuse_job(monitor, load_error, is_full);
    }
    LWLockRelease(shared->lock);
    return turn;
}

static double microseconds_in(Datum interval)
{
    return 1e6 * DatumGetFloat8(
                     DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval));
}

PG_FUNCTION_INFO_V1(tidegate_sql_pace);
Datum tidegate_sql_pace(PG_FUNCTION_ARGS)
{
    shared_require();
    /* A strict function would answer null at once, and the loop would run unpaced. */
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("monitor and done must not be null"));
    int64 remaining = PG_ARGISNULL(2) ? 0 : PG_GETARG_INT64(2);
    struct report report = {PG_GETARG_INT64(1), {!PG_ARGISNULL(2), (double)remaining}};
    if (report.done < 0 || remaining < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("done and remaining must not be negative"));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *given = text_to_cstring(PG_GETARG_TEXT_PP(0));
    const char *monitor = pg_server_to_any(given, (int)strlen(given), PG_UTF8);
    double timeout = PG_ARGISNULL(3) ? INFINITY : microseconds_in(PG_GETARG_DATUM(3));

    foreground_leave();
    int64 began = monotonic_us();
    for (int64 heard_at = began;;) {
        struct turn turn = ask_turn(monitor, &report);
        int64 now = monotonic_us();

        if (!turn.wait)
            PG_RETURN_INT64(turn.batch);
        /* The timeout waits for a worker, or a loop would never learn that there is none. */
        if (!turn.has_worker)
            check_patience(heard_at);
        else if ((double)(now - began) >= timeout)
            PG_RETURN_INT64(0);
        else
            heard_at = now;
        nap(Min(turn.wait, LONGEST_NAP));
    }
}
