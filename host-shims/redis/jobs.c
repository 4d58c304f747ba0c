#include "jobs.h"

#include "error.h"
#include "shim.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    JOBS_KEPT = 64,
    PATTERN_BYTES_MAX = 4096,
    VERSION_9 = 0x090000,
};

struct job {
    int64_t id;
    struct string *pattern;
    struct string *user_name;
    int database;
    bool is_dry_run;
    const char *ending; /* NULL while it is open */
    char note[256];     /* why it waits, or why it ended */
    char cursor[24];
    double keys_at_start;
    int64_t matched;
    int64_t deleted;
};

/* A ring, in which an id gives the place. Every job before `running` has ended. */
static struct job jobs[JOBS_KEPT];
static int64_t next_id = 1;
static int64_t running = 1;
static int64_t total_deleted;
static int64_t total_calls;

static struct job *job_at(int64_t id)
{
    return &jobs[id % JOBS_KEPT];
}

static int64_t oldest_id(void)
{
    return MAX(next_id - JOBS_KEPT, 1);
}

static int find(int64_t id, struct job **job, struct tidegate_error *error)
{
    if (id < oldest_id() || id >= next_id)
        return error_set(error, TIDEGATE_NOT_FOUND, "there is no job %" PRId64, id);
    *job = job_at(id);
    return TIDEGATE_OK;
}

static void clear(struct job *job)
{
    if (job->pattern) {
        redis.FreeString(NULL, job->pattern);
        redis.FreeString(NULL, job->user_name);
    }
    *job = (struct job){0};
}

void jobs_forget(void)
{
    for (struct job *job = jobs; job < jobs + JOBS_KEPT; job++)
        clear(job);
    next_id = running = 1;
}

/* A NULL `note` keeps the one that is there. */
static void end(struct job *job, const char *ending, const char *note)
{
    if (note)
        snprintf(job->note, sizeof job->note, "%s", note);
    job->ending = ending;
    redis.Log(shim.log, "notice", "job %" PRId64 " %s, with %" PRId64 " keys deleted%s%s", job->id,
              ending, job->deleted, *job->note ? ": " : "", job->note);
    while (running < next_id && job_at(running)->ending)
        running++;
}

static void interrupt_all(const char *note)
{
    while (running < next_id)
        end(job_at(running), "interrupted", note);
}

static bool has_monitor(void)
{
    struct tidegate_monitor_status status = {.size = sizeof status};

    return !tidegate_monitor_status(shim.monitor, TIDEGATE_NOW, &status, NULL);
}

static int check_can_start(struct context *context, struct string *pattern,
                           struct tidegate_error *error)
{
    int flags = redis.GetContextFlags(context);
    size_t length = 0;

    if (!has_monitor())
        return shim_refuse_undefined("monitor", MONITOR_NAME, error);
    if (flags & CONTEXT_CLUSTER)
        return error_set(error, TIDEGATE_CONFLICT, "a paced delete does not run in cluster mode");
    if (!(flags & CONTEXT_PRIMARY))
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

int jobs_add(struct context *context, struct string *pattern, bool is_dry_run, int64_t *id,
             struct tidegate_error *error)
{
    int result = check_can_start(context, pattern, error);

    if (result)
        return result;
    struct job *job = job_at(next_id);
    clear(job);
    *job = (struct job){
        .id = next_id++,
        .pattern = redis.CreateStringFromString(NULL, pattern),
        .user_name = redis.CreateStringFromString(NULL, redis.GetCurrentUserName(context)),
        .database = redis.GetSelectedDb(context),
        .is_dry_run = is_dry_run,
        .cursor = "0",
        .keys_at_start = (double)redis.DbSize(context),
    };
    redis.Log(shim.log, "notice", "job %" PRId64 " added in database %d", job->id, job->database);
    *id = job->id;
    return TIDEGATE_OK;
}

int jobs_cancel(int64_t id, struct tidegate_error *error)
{
    struct job *job = NULL;
    int result = find(id, &job, error);

    if (result)
        return result;
    if (job->ending)
        return error_set(error, TIDEGATE_CONFLICT, "job %" PRId64 " has already ended: %s", id,
                         job->ending);
    end(job, "cancelled", "");
    return TIDEGATE_OK;
}

/* A cursor counts up with its bits reversed, whatever the table's size. */
static double progress_of(const struct job *job)
{
    double progress = 0;
    double share = 1;

    if (job->ending && !strcmp(job->ending, "done"))
        return 1;
    for (uint64_t cursor = strtoull(job->cursor, NULL, 10); cursor; cursor >>= 1) {
        share /= 2;
        progress += cursor & 1 ? share : 0;
    }
    return progress;
}

struct job_totals jobs_totals(void)
{
    struct job_totals totals = {.deleted = total_deleted, .calls = total_calls};

    for (int64_t id = running; id < next_id; id++) {
        const struct job *job = job_at(id);

        if (job->ending)
            continue;
        totals.open++;
        totals.progress += progress_of(job);
        totals.remaining += job->keys_at_start * (1 - progress_of(job));
    }
    return totals;
}

static const char *state_of(const struct job *job)
{
    if (job->ending)
        return job->ending;
    if (job->id != running)
        return "queued";
    return *job->note ? "waiting" : "running";
}

static struct context *under_key(struct context *context, const char *key)
{
    redis.ReplyWithCString(context, key);
    return context;
}

static void reply_job(struct context *context, const struct job *job)
{
    redis.ReplyWithMap(context, 10);
    redis.ReplyWithLongLong(under_key(context, "id"), job->id);
    redis.ReplyWithCString(under_key(context, "state"), state_of(job));
    redis.ReplyWithString(under_key(context, "pattern"), job->pattern);
    redis.ReplyWithLongLong(under_key(context, "db"), job->database);
    redis.ReplyWithString(under_key(context, "user"), job->user_name);
    redis.ReplyWithBool(under_key(context, "dry_run"), job->is_dry_run);
    redis.ReplyWithLongLong(under_key(context, "percent"), (long long)(100 * progress_of(job)));
    redis.ReplyWithLongLong(under_key(context, "matched"), job->matched);
    redis.ReplyWithLongLong(under_key(context, "deleted"), job->deleted);
    redis.ReplyWithCString(under_key(context, "note"), job->note);
}

int jobs_reply_one(struct context *context, int64_t id, struct tidegate_error *error)
{
    struct job *job = NULL;
    int result = find(id, &job, error);

    if (!result)
        reply_job(context, job);
    return result;
}

void jobs_reply_all(struct context *context)
{
    redis.ReplyWithArray(context, next_id - oldest_id());
    for (int64_t id = oldest_id(); id < next_id; id++)
        reply_job(context, job_at(id));
}

bool jobs_check(struct context *context)
{
    if (running < next_id && !(redis.GetContextFlags(context) & CONTEXT_PRIMARY))
        interrupt_all("this server became a replica; run it again on the primary");
    return running < next_id;
}

/* Between two ticks a server can take another's data and be a primary again. */
void jobs_hear_role(struct context *context, struct event event, uint64_t phase, void *details)
{
    (void)event, (void)phase, (void)details;
    (void)jobs_check(context);
}

void jobs_hear_reload(void)
{
    if (!has_monitor())
        interrupt_all("a reload removed the monitor " MONITOR_NAME ", so nothing could pace it");
}

void jobs_hear_swap(struct context *context, struct event event, uint64_t phase, void *details)
{
    const struct swapped_databases *swap = details;

    (void)context, (void)event, (void)phase;
    for (int64_t id = running; id < next_id && swap->first != swap->second; id++) {
        struct job *job = job_at(id);

        if (!job->ending && (job->database == swap->first || job->database == swap->second))
            end(job, "interrupted", "SWAPDB put other data in its database");
    }
}

/* The server lifts these refusals by itself. */
static bool will_pass(const char *refusal)
{
    return strstr(refusal, "NOREPLICAS") == refusal || strstr(refusal, "MISCONF") == refusal;
}

struct batch {
    struct context *context;
    struct job *job;
    struct user *user;
};

static struct string *word(const struct batch *batch, const char *text)
{
    return redis.CreateString(batch->context, text, strlen(text));
}

/* Returns NULL if it was refused, with the reason in the job's note. */
static struct reply *call(const struct batch *batch, struct string **words, size_t count)
{
    const char *name = redis.StringPtrLen(words[0], NULL);
    struct job *job = batch->job;

    /* Asked first, because Redis 7.0 crashes if its ACL refuses a call that no client made. Valkey
     * 9 does not, and has rights by database, which this question would get wrong. */
    if (redis.GetServerVersion() < VERSION_9 &&
        redis.ACLCheckCommandPermissions(batch->user, words, (int)count) != API_OK) {
        snprintf(job->note, sizeof job->note, "%s is %s", name,
                 errno == ENOENT ? "renamed or disabled on this server"
                                 : "not allowed to its user, or not on some key that matches");
        end(job, "failed", NULL);
        return NULL;
    }
    /* ! replicates it, C runs it as the user, E gives a refusal as a reply, and S refuses a write
     * whenever a script's would be. */
    struct reply *reply = redis.Call(batch->context, name, "!CESv", words + 1, count - 1);
    if (!reply_is_refusal(reply, job->note, sizeof job->note)) {
        total_calls++;
        return reply;
    }
    if (!will_pass(job->note))
        end(job, "failed", NULL);
    return NULL;
}

static bool unlink_keys(const struct batch *batch, struct reply *found, size_t count)
{
    struct string **words = redis.PoolAlloc(batch->context, (count + 1) * sizeof *words);

    words[0] = word(batch, "UNLINK");
    for (size_t index = 0; index < count; index++)
        words[index + 1] =
            redis.CreateStringFromCallReply(redis.CallReplyArrayElement(found, index));
    struct reply *reply = call(batch, words, count + 1);
    if (reply) {
        batch->job->deleted += redis.CallReplyInteger(reply);
        total_deleted += redis.CallReplyInteger(reply);
    }
    return reply != NULL;
}

static struct reply *scan(const struct batch *batch, int64_t keys)
{
    struct string *words[] = {
        word(batch, "SCAN"),  word(batch, batch->job->cursor),
        word(batch, "MATCH"), batch->job->pattern,
        word(batch, "COUNT"), redis.CreateStringFromLongLong(batch->context, keys),
    };

    return call(batch, words, sizeof words / sizeof *words);
}

static int64_t run_batch(const struct batch *batch, int64_t keys)
{
    struct job *job = batch->job;
    struct reply *page = scan(batch, keys);
    size_t length = 0;

    if (!page)
        return 0;
    struct reply *found = redis.CallReplyArrayElement(page, 1);
    size_t count = redis.CallReplyLength(found);
    if (count && !job->is_dry_run && !unlink_keys(batch, found, count))
        return 0;
    job->matched += (int64_t)count;
    *job->note = '\0';

    const char *cursor = redis.CallReplyStringPtr(redis.CallReplyArrayElement(page, 0), &length);
    snprintf(job->cursor, sizeof job->cursor, "%.*s", (int)length, cursor);
    if (!strcmp(job->cursor, "0"))
        end(job, "done", "");
    return MAX(keys, (int64_t)count);
}

int64_t jobs_advance(struct context *context, int64_t keys)
{
    struct job *job = job_at(running);

    /* A write during a pause aborts the server, and even SCAN writes when it meets an expired key.
     */
    if (redis.AvoidReplicaTraffic()) {
        snprintf(job->note, sizeof job->note, "writes are paused");
        return 0;
    }
    struct user *user = redis.GetModuleUserFromUserName(job->user_name);
    if (!user) {
        end(job, "failed", "its user no longer exists");
        return 0;
    }
    redis.SelectDb(context, job->database);
    redis.SetContextUser(context, user);
    int64_t scanned = run_batch(&(struct batch){context, job, user}, keys);
    redis.SetContextUser(context, NULL);
    redis.FreeModuleUser(user);
    return scanned;
}
