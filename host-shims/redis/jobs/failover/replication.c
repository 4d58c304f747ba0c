#include "replication.h"

#include "util/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A replica's line is "ip=H,port=P,state=S,offset=O,lag=L", perhaps with more. */
static const char *value_after(const char *line, const char *key)
{
    const char *found = strstr(line, key);

    return found ? found + strlen(key) : "";
}

static void read_replica(const char *line, const struct address *wanted, struct replication *state)
{
    const char *host = value_after(line, "ip=");
    struct address address = {.port = strtoll(value_after(line, ",port="), NULL, 10)};

    snprintf(address.host, sizeof address.host, "%.*s", (int)strcspn(host, ","), host);
    if (wanted && (wanted->port != address.port || strcasecmp(wanted->host, address.host) != 0))
        return;
    state->is_connected = true;
    state->is_online = strstr(line, ",state=online,") != NULL;
    state->address = address;
    state->acknowledged = strtoll(value_after(line, ",offset="), NULL, 10);
    state->silent_seconds = strtoll(value_after(line, ",lag="), NULL, 10);
}

struct replication replication_read(struct context *context, const struct address *wanted)
{
    struct server_info *info = redis.GetServerInfo(context, "replication");
    const char *failover = redis.ServerInfoGetFieldC(info, "master_failover_state");
    struct replication state = {
        .offset = redis.ServerInfoGetFieldSigned(info, "master_repl_offset", NULL),
        .replica_count = redis.ServerInfoGetFieldSigned(info, "connected_slaves", NULL),
        .is_failing_over = failover && strcmp(failover, "no-failover") != 0,
        .awaits_replica = failover && !strcmp(failover, "waiting-for-sync"),
    };

    for (int index = 0; index < state.replica_count && !state.is_connected; index++) {
        char field[32];

        snprintf(field, sizeof field, "slave%d", index);
        const char *line = redis.ServerInfoGetFieldC(info, field);
        if (line)
            read_replica(line, wanted, &state);
    }
    redis.FreeServerInfo(context, info);
    return state;
}

static bool has_channels(struct context *context)
{
    struct server_info *info = redis.GetServerInfo(context, "stats");
    long long channels = redis.ServerInfoGetFieldSigned(info, "pubsub_channels", NULL);

    redis.FreeServerInfo(context, info);
    return channels > 0;
}

/* Each Sentinel subscribes to this channel on every server that it watches. */
int replication_check_no_sentinel(struct context *context, struct tidegate_error *error)
{
    char refusal[256];

    if (!has_channels(context))
        return TIDEGATE_OK;
    struct reply *reply = redis.Call(context, "PUBSUB", "Ecc", "NUMSUB", "__sentinel__:hello");
    if (reply_is_refusal(reply, refusal, sizeof refusal))
        return error_set(error, TIDEGATE_CONFLICT,
                         "cannot tell whether a Sentinel watches this server: %s", refusal);
    if (redis.CallReplyInteger(redis.CallReplyArrayElement(reply, 1)))
        return error_set(error, TIDEGATE_CONFLICT,
                         "a Sentinel watches this server; use SENTINEL FAILOVER");
    return TIDEGATE_OK;
}
