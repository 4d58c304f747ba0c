#include "shard.h"

#include "util/error.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A line of CLUSTER NODES. Its slots come last, each as N, N-M, [N->-NODE] or [N-<-NODE]. */
enum {
    FLAGS_FIELD = 2,
    EPOCH_FIELD = 6,
    FIRST_SLOT_FIELD = 8,
};

static void read_slots(const char *field, struct shard *shard)
{
    char *rest = NULL;
    long first = strtol(field + (*field == '['), &rest, 10);

    if (*field == '[') {
        if (strstr(rest, "-<-"))
            shard->importing_slot = first;
        else
            shard->is_exporting = true;
        return;
    }
    long last = *rest == '-' ? strtol(rest + 1, NULL, 10) : first;
    for (long slot = MAX(first, 0); slot <= last && slot < SLOT_COUNT; slot++)
        shard->slots[slot / 64] |= UINT64_C(1) << (slot % 64);
}

static bool read_if_myself(char *line, struct shard *shard)
{
    int index = 0;

    for (const char *field; (field = strsep(&line, " ")); index++) {
        if (index == FLAGS_FIELD && !strstr(field, "myself"))
            return false;
        if (index == EPOCH_FIELD)
            shard->epoch = strtoll(field, NULL, 10);
        if (index >= FIRST_SLOT_FIELD && *field)
            read_slots(field, shard);
    }
    return index >= FIRST_SLOT_FIELD;
}

/* A command's line is "calls=N,usec=...", and is absent until it has been called. */
static int64_t count_calls(struct context *context, const char *field)
{
    struct server_info *info = redis.GetServerInfo(context, "commandstats");
    const char *line = redis.ServerInfoGetFieldC(info, field);
    int64_t calls = line ? strtoll(line + strlen("calls="), NULL, 10) : 0;

    redis.FreeServerInfo(context, info);
    return calls;
}

int shard_read(struct context *context, struct shard *shard, struct tidegate_error *error)
{
    struct reply *reply = redis.Call(context, "CLUSTER", "Ec", "NODES");
    char refusal[256];
    size_t length = 0;

    if (reply_is_refusal(reply, refusal, sizeof refusal))
        return error_set(error, TIDEGATE_HOST_FAILED, "a job needs CLUSTER NODES: %s", refusal);
    const char *bytes = redis.CallReplyStringPtr(reply, &length);
    char *lines = memcpy(redis.PoolAlloc(context, length + 1), bytes, length);
    lines[length] = '\0';
    *shard = (struct shard){
        .importing_slot = TIDEGATE_NONE,
        .restore_calls = count_calls(context, "cmdstat_restore-asking"),
        .migrate_calls = count_calls(context, "cmdstat_migrate"),
    };
    while (lines)
        if (read_if_myself(strsep(&lines, "\n"), shard))
            return TIDEGATE_OK;
    return error_set(error, TIDEGATE_HOST_FAILED, "CLUSTER NODES does not list this server");
}

static bool has_slot_beyond(const struct shard *shard, const struct shard *other)
{
    for (int word = 0; word < SLOT_COUNT / 64; word++)
        if (shard->slots[word] & ~other->slots[word])
            return true;
    return false;
}

bool shard_may_have_received(const struct shard *before, const struct shard *after)
{
    return has_slot_beyond(after, before) || before->epoch != after->epoch ||
           before->restore_calls != after->restore_calls;
}

bool shard_may_have_sent(const struct shard *before, const struct shard *after)
{
    return has_slot_beyond(before, after) || before->migrate_calls != after->migrate_calls ||
           before->is_exporting || after->is_exporting;
}

static int count_slots_below(const struct shard *shard, int end)
{
    int count = 0;

    for (int word = 0; word < end / 64; word++)
        count += __builtin_popcountll(shard->slots[word]);
    if (end % 64)
        count += __builtin_popcountll(shard->slots[end / 64] << (64 - end % 64));
    return count;
}

double shard_progress(const struct shard *shard, int slot, double within)
{
    int before = count_slots_below(shard, slot);
    int through = count_slots_below(shard, slot + 1);

    return (before + within * (through - before)) / MAX(count_slots_below(shard, SLOT_COUNT), 1);
}

int64_t shard_count_flushes(struct context *context)
{
    if (redis.GetServerVersion() < VERSION_9)
        return 0;
    return count_calls(context, "cmdstat_cluster|flushslot");
}
