/* tidegate.pace(), which a batch loop calls between batches. */
#include "foreground.h"
#include "pacers.h"

#include <fmgr.h>
#include <math.h>
#include <mb/pg_wchar.h>
#include <utils/builtins.h>
#include <utils/timestamp.h>

enum {
    /* The limit may change during a wait. */
    LONGEST_WAIT = 20000,
};

/* What the caller has yet to tell the job. */
struct report {
    int64 done;
    struct tidegate_reading remaining;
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
    bool has_more = PG_ARGISNULL(2) || remaining > 0;

    foreground_skip_statement();
    foreground_expect_batch(false);
    int64 began = monotonic_us();
    for (int64 heard_at = began;;) {
        struct tidegate_turn turn = {.wait = PG_INT64_MAX};
        bool has_worker = ask_turn(monitor, &report, &turn);
        int64 now = monotonic_us();

        if (!turn.wait) {
            foreground_expect_batch(has_more);
            PG_RETURN_INT64(turn.batch);
        }
        /* The timeout waits for a worker, or a loop would never learn that there is none. */
        if (!has_worker)
            check_worker_timeout(heard_at);
        else if ((double)(now - began) >= timeout)
            PG_RETURN_INT64(0);
        else
            heard_at = now;
        wait_for_latch(Min(turn.wait, LONGEST_WAIT));
    }
}
