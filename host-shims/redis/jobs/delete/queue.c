#include "queue.h"

#include "deletion.h"
#include "shim.h"
#include "util/error.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    JOBS_KEPT = 64,
    PATTERN_BYTES_MAX = 4096,
};

/* A ring, in which an id gives the place. Every job before `running` has ended. */
static struct deletion jobs[JOBS_KEPT];
static int64_t next_id = 1;
static int64_t running = 1;
static int64_t total_deleted;
static int64_t total_calls;

static struct deletion *job_at(int64_t id)
{
    return &jobs[id % JOBS_KEPT];
}

static int64_t oldest_id(void)
{
    return MAX(next_id - JOBS_KEPT, 1);
}

static int check_is_kept(int64_t id, struct tidegate_error *error)
{
    if (id < oldest_id() || id >= next_id)
        return error_set(error, TIDEGATE_NOT_FOUND, "there is no job %" PRId64, id);
    return TIDEGATE_OK;
}

void queue_clear(void)
{
    for (struct deletion *job = jobs; job < jobs + JOBS_KEPT; job++)
        deletion_free(job);
    next_id = running = 1;
}

static bool is_open(int64_t id)
{
    return job_at(id)->state == DELETION_OPEN;
}

static const char *state_of(int64_t id)
{
    static const char *const endings[] = {
        [DELETION_DONE] = "done",
        [DELETION_CANCELLED] = "cancelled",
        [DELETION_INTERRUPTED] = "interrupted",
        [DELETION_FAILED] = "failed",
    };

    if (!is_open(id))
        return endings[job_at(id)->state];
    if (id != running)
        return "queued";
    return *job_at(id)->note ? "waiting" : "running";
}

/* Logs a job that has just ended, and moves on to the next open one. */
static void note_ended(int64_t id)
{
    const struct deletion *job = job_at(id);

    redis.Log(shim.log, "notice", "job %" PRId64 " %s, with %" PRId64 " keys deleted%s%s", id,
              state_of(id), job->deleted, *job->note ? ": " : "", job->note);
    while (running < next_id && !is_open(running))
        running++;
}

void queue_interrupt(int database, const char *note)
{
    for (int64_t id = running; id < next_id; id++) {
        if (is_open(id) && (database == ALL_DATABASES || database == job_at(id)->database)) {
            deletion_end(job_at(id), DELETION_INTERRUPTED, note);
            note_ended(id);
        }
    }
}

static bool has_monitor(void)
{
    struct tidegate_monitor_status status = {.size = sizeof status};

    return !tidegate_monitor_status(shim.monitor, TIDEGATE_NOW, &status, NULL);
}

static int check_can_start(struct context *context, struct string *pattern,
                           struct tidegate_error *error)
{
    size_t length = 0;

    if (!has_monitor())
        return shim_refuse_undefined("monitor", MONITOR_NAME, error);
    if (!(redis.GetContextFlags(context) & CONTEXT_PRIMARY))
        return error_set(error, TIDEGATE_CONFLICT, "a paced delete runs only on a primary");
    redis.StringPtrLen(pattern, &length);
    if (length > PATTERN_BYTES_MAX)
        return error_set(error, TIDEGATE_TOO_LARGE, "a pattern is at most %d bytes",
                         PATTERN_BYTES_MAX);
    if (next_id - running >= JOBS_KEPT)
        return error_set(error, TIDEGATE_BUSY,
                         "at most %d jobs can follow job %" PRId64 " before it ends", JOBS_KEPT - 1,
                         running);
    return TIDEGATE_OK;
}

int queue_add(struct context *context, struct string *pattern, bool is_dry_run, int64_t *id,
              struct tidegate_error *error)
{
    struct deletion job;
    int result = check_can_start(context, pattern, error);

    if (!result)
        result = deletion_begin(&job, context, pattern, is_dry_run, error);
    if (result)
        return result;
    *id = next_id++;
    deletion_free(job_at(*id));
    *job_at(*id) = job;
    redis.Log(shim.log, "notice", "job %" PRId64 " added in database %d", *id, job.database);
    return TIDEGATE_OK;
}

int queue_cancel(int64_t id, struct tidegate_error *error)
{
    int result = check_is_kept(id, error);

    if (result)
        return result;
    if (!is_open(id))
        return error_set(error, TIDEGATE_CONFLICT, "job %" PRId64 " has already ended: %s", id,
                         state_of(id));
    deletion_end(job_at(id), DELETION_CANCELLED, "");
    note_ended(id);
    return TIDEGATE_OK;
}

struct queue_totals queue_totals(void)
{
    struct queue_totals totals = {.deleted = total_deleted, .calls = total_calls};

    for (int64_t id = running; id < next_id; id++) {
        const struct deletion *job = job_at(id);

        if (!is_open(id))
            continue;
        totals.open++;
        totals.progress += job->progress;
        totals.remaining += job->keys_at_start * (1 - job->progress);
    }
    return totals;
}

static struct context *under_key(struct context *context, const char *key)
{
    redis.ReplyWithCString(context, key);
    return context;
}

static void reply_job(struct context *context, int64_t id)
{
    const struct deletion *job = job_at(id);

    redis.ReplyWithMap(context, 10);
    redis.ReplyWithLongLong(under_key(context, "id"), id);
    redis.ReplyWithCString(under_key(context, "state"), state_of(id));
    redis.ReplyWithString(under_key(context, "pattern"), job->pattern);
    redis.ReplyWithLongLong(under_key(context, "db"), job->database);
    redis.ReplyWithString(under_key(context, "user"), job->user_name);
    redis.ReplyWithBool(under_key(context, "dry_run"), job->is_dry_run);
    redis.ReplyWithLongLong(under_key(context, "percent"), (long long)(100 * job->progress));
    redis.ReplyWithLongLong(under_key(context, "matched"), job->matched);
    redis.ReplyWithLongLong(under_key(context, "deleted"), job->deleted);
    redis.ReplyWithCString(under_key(context, "note"), job->note);
}

int queue_reply_one(struct context *context, int64_t id, struct tidegate_error *error)
{
    int result = check_is_kept(id, error);

    if (!result)
        reply_job(context, id);
    return result;
}

void queue_reply_all(struct context *context)
{
    redis.ReplyWithArray(context, next_id - oldest_id());
    for (int64_t id = oldest_id(); id < next_id; id++)
        reply_job(context, id);
}

bool queue_has_open(void)
{
    return running < next_id;
}

void queue_on_reload(void)
{
    if (!has_monitor())
        queue_interrupt(ALL_DATABASES,
                        "a reload removed the monitor " MONITOR_NAME ", so nothing could pace it");
}

int64_t queue_advance(struct context *context, int64_t keys)
{
    struct deletion_step step = deletion_advance(job_at(running), context, keys);

    total_deleted += step.deleted;
    total_calls += step.calls;
    if (!is_open(running))
        note_ended(running);
    return step.scanned;
}
