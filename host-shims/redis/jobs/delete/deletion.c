#include "deletion.h"

#include "util/monotonic.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* A reshard moves one slot after another. This long with no arrival is taken as its end. */
    QUIET_MICROSECONDS = 500000,
};

struct batch {
    struct context *context;
    struct deletion *deletion;
    struct user *user;
    struct deletion_step step;
};

enum answer {
    ANSWERED,
    NOT_SERVED, /* the key's slot is not this shard's */
    REFUSED,    /* the note says why, and the deletion has failed unless that is temporary */
};

static void begin_pass(struct deletion *deletion, struct context *context)
{
    snprintf(deletion->cursor, sizeof deletion->cursor, "0");
    deletion->keys_at_start = (double)redis.DbSize(context);
    deletion->progress = 0;
    deletion->unserved = 0;
    deletion->repeat_at = 0;
    if (deletion->is_dry_run)
        deletion->matched = 0;
}

int deletion_begin(struct deletion *deletion, struct context *context, struct string *pattern,
                   bool is_dry_run, struct tidegate_error *error)
{
    *deletion = (struct deletion){
        .database = redis.GetSelectedDb(context),
        .is_dry_run = is_dry_run,
        .is_in_cluster = redis.GetContextFlags(context) & CONTEXT_CLUSTER,
    };
    if (deletion->is_in_cluster) {
        int result = shard_read(context, &deletion->shard, error);

        if (result)
            return result;
        deletion->slot_flushes = shard_count_flushes(context);
    }
    deletion->pattern = redis.CreateStringFromString(NULL, pattern);
    deletion->user_name = redis.CreateStringFromString(NULL, redis.GetCurrentUserName(context));
    begin_pass(deletion, context);
    return TIDEGATE_OK;
}

void deletion_free(struct deletion *deletion)
{
    if (deletion->pattern) {
        redis.FreeString(NULL, deletion->pattern);
        redis.FreeString(NULL, deletion->user_name);
    }
    *deletion = (struct deletion){0};
}

void deletion_end(struct deletion *deletion, enum deletion_state state, const char *note)
{
    deletion->state = state;
    snprintf(deletion->note, sizeof deletion->note, "%.*s", (int)sizeof deletion->note - 1, note);
}

/* The server lifts these refusals by itself. */
static bool is_temporary(const char *refusal, int cause)
{
    bool is_cluster_down = cause == ENETDOWN || cause == EROFS;

    return is_cluster_down || strstr(refusal, "NOREPLICAS") == refusal ||
           strstr(refusal, "MISCONF") == refusal;
}

static struct string *word(const struct batch *batch, const char *text)
{
    return redis.CreateString(batch->context, text, strlen(text));
}

static enum answer call(struct batch *batch, struct string **words, size_t count,
                        struct reply **reply)
{
    const char *name = redis.StringPtrLen(words[0], NULL);
    struct deletion *deletion = batch->deletion;

    /* Asked first, because Redis 7.0 crashes if its ACL refuses a call that no client made. Valkey
     * 9 does not, and has rights by database, which this question would get wrong. */
    if (redis.GetServerVersion() < VERSION_9 &&
        redis.ACLCheckCommandPermissions(batch->user, words, (int)count) != API_OK) {
        snprintf(deletion->note, sizeof deletion->note, "%s is %s", name,
                 errno == ENOENT ? "renamed or disabled on this server"
                                 : "not allowed to its user, or not on some key that matches");
        deletion->state = DELETION_FAILED;
        return REFUSED;
    }
    /* ! replicates it, C runs it as the user, E gives a refusal as a reply, and S refuses a write
     * whenever a script's would be. */
    errno = 0;
    *reply = redis.Call(batch->context, name, "!CESv", words + 1, count - 1);
    int cause = errno;
    if (!reply_is_refusal(*reply, deletion->note, sizeof deletion->note)) {
        batch->step.calls++;
        return ANSWERED;
    }
    if (deletion->is_in_cluster && cause == EPERM)
        return NOT_SERVED;
    if (!is_temporary(deletion->note, cause))
        deletion->state = DELETION_FAILED;
    return REFUSED;
}

static bool unlink_range(struct batch *batch, struct reply *found, size_t first, size_t count)
{
    struct string **words = redis.PoolAlloc(batch->context, (count + 1) * sizeof *words);
    struct reply *reply = NULL;

    words[0] = word(batch, "UNLINK");
    for (size_t index = 0; index < count; index++)
        words[index + 1] =
            redis.CreateStringFromCallReply(redis.CallReplyArrayElement(found, first + index));
    enum answer answer = call(batch, words, count + 1, &reply);
    if (answer == ANSWERED)
        batch->step.deleted += redis.CallReplyInteger(reply);
    if (answer == NOT_SERVED)
        batch->deletion->unserved += (int64_t)count;
    return answer != REFUSED;
}

static bool unlink_all(struct batch *batch, struct reply *found, size_t count)
{
    /* A cluster refuses a command whose keys are in several slots. */
    size_t at_once = batch->deletion->is_in_cluster ? 1 : count;

    for (size_t first = 0; first < count; first += at_once)
        if (!unlink_range(batch, found, first, at_once))
            return false;
    return true;
}

/* Returns NULL if it was refused. */
static struct reply *scan(struct batch *batch, int64_t keys)
{
    struct string *words[] = {
        word(batch, "SCAN"),  word(batch, batch->deletion->cursor),
        word(batch, "MATCH"), batch->deletion->pattern,
        word(batch, "COUNT"), redis.CreateStringFromLongLong(batch->context, keys),
    };
    struct reply *page = NULL;

    return call(batch, words, sizeof words / sizeof *words, &page) == ANSWERED ? page : NULL;
}

/* A cursor counts up with its bits reversed, whatever the table's size. */
static double progress_in_table(uint64_t cursor)
{
    double progress = 0;
    double share = 1;

    for (; cursor; cursor >>= 1) {
        share /= 2;
        progress += cursor & 1 ? share : 0;
    }
    return progress;
}

static double progress_of(const struct deletion *deletion)
{
    uint64_t cursor = strtoull(deletion->cursor, NULL, 10);

    if (!deletion->is_in_cluster || redis.GetServerVersion() < VERSION_7_4)
        return progress_in_table(cursor);
    /* These servers have a table for each slot, which the cursor's low bits name. */
    return shard_progress(&deletion->shard, (int)(cursor % SLOT_COUNT),
                          progress_in_table(cursor / SLOT_COUNT));
}

/* Sets `repeat_at` if keys have arrived since the last check, or are still to be waited for. */
static void check_shard(struct deletion *deletion, struct context *context)
{
    struct shard shard;
    struct tidegate_error error;

    if (shard_read(context, &shard, &error)) {
        deletion_end(deletion, DELETION_FAILED, error.message);
        return;
    }
    /* A slot that someone left half imported holds up only the jobs that it may concern. */
    bool awaits_slot =
        shard.importing_slot != TIDEGATE_NONE && (deletion->unserved || deletion->repeat_at);
    if (awaits_slot || shard_may_have_received(&deletion->shard, &shard))
        deletion->repeat_at = monotonic_us() + QUIET_MICROSECONDS;
    deletion->may_have_sent_keys |= shard_may_have_sent(&deletion->shard, &shard);
    deletion->shard = shard;

    if (awaits_slot)
        snprintf(deletion->note, sizeof deletion->note,
                 "slot %" PRId64 " is being imported; it scans again when that has ended",
                 shard.importing_slot);
    else if (deletion->repeat_at)
        snprintf(deletion->note, sizeof deletion->note,
                 "keys may have migrated here; it scans again when that has stopped");
}

static void end_pass(struct deletion *deletion, struct context *context)
{
    if (deletion->is_in_cluster)
        check_shard(deletion, context);
    if (deletion->state != DELETION_OPEN || deletion->repeat_at)
        return;
    deletion->progress = 1;
    deletion_end(deletion, DELETION_DONE,
                 deletion->may_have_sent_keys
                     ? "keys may have migrated to another shard before it reached them; run it "
                       "there too"
                     : "");
    if (deletion->unserved) {
        size_t used = strlen(deletion->note);

        snprintf(deletion->note + used, sizeof deletion->note - used,
                 "%s%" PRId64 " matching keys remain in slots that this shard does not serve",
                 used ? "; " : "", deletion->unserved);
    }
}

static void run_batch(struct batch *batch, int64_t keys)
{
    struct deletion *deletion = batch->deletion;
    struct reply *page = scan(batch, keys);
    size_t length = 0;

    if (!page)
        return;
    struct reply *found = redis.CallReplyArrayElement(page, 1);
    size_t count = redis.CallReplyLength(found);
    int64_t unserved_before = deletion->unserved;
    if (!deletion->is_dry_run && !unlink_all(batch, found, count)) {
        /* The page is scanned again, and then has only the keys that are left. */
        deletion->matched += batch->step.deleted;
        deletion->unserved = unserved_before;
        return;
    }
    deletion->matched += (int64_t)count - (deletion->unserved - unserved_before);
    batch->step.scanned = MAX(keys, (int64_t)count);
    *deletion->note = '\0';

    const char *cursor = redis.CallReplyStringPtr(redis.CallReplyArrayElement(page, 0), &length);
    snprintf(deletion->cursor, sizeof deletion->cursor, "%.*s", (int)length, cursor);
    if (!strcmp(deletion->cursor, "0"))
        end_pass(deletion, batch->context);
    else
        deletion->progress = progress_of(deletion);
}

/* Returns whether a pass is under way in the data that the deletion began with. */
static bool follow_cluster(struct deletion *deletion, struct context *context)
{
    if (shard_count_flushes(context) != deletion->slot_flushes) {
        deletion_end(deletion, DELETION_INTERRUPTED,
                     "CLUSTER FLUSHSLOT emptied a slot, or CONFIG RESETSTAT hid whether it did");
        return false;
    }
    if (deletion->repeat_at) {
        check_shard(deletion, context);
        if (deletion->state != DELETION_OPEN || monotonic_us() < deletion->repeat_at)
            return false;
        begin_pass(deletion, context);
    }
    return true;
}

struct deletion_step deletion_advance(struct deletion *deletion, struct context *context,
                                      int64_t keys)
{
    struct batch batch = {.context = context, .deletion = deletion};

    /* A write during a pause aborts the server, and SCAN writes when it meets an expired key. */
    if (redis.AvoidReplicaTraffic()) {
        snprintf(deletion->note, sizeof deletion->note, "writes are paused");
        return batch.step;
    }
    redis.SelectDb(context, deletion->database);
    if (deletion->is_in_cluster && !follow_cluster(deletion, context))
        return batch.step;
    batch.user = redis.GetModuleUserFromUserName(deletion->user_name);
    if (!batch.user) {
        deletion_end(deletion, DELETION_FAILED, "its user no longer exists");
        return batch.step;
    }
    redis.SetContextUser(context, batch.user);
    run_batch(&batch, keys);
    redis.SetContextUser(context, NULL);
    redis.FreeModuleUser(batch.user);
    deletion->deleted += batch.step.deleted;
    return batch.step;
}
