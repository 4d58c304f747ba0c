#include "failover.h"

#include "shim.h"
#include "util/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    POLL_MICROSECONDS = 10000,
    /* How often a replica acknowledges its offset. The server has no setting for it. */
    REPORT_INTERVAL_MS = 1000,
};

static struct failover failover = {.lag = TIDEGATE_NONE};
static int64_t poll_at;
static int64_t last_acknowledged;
static int64_t acknowledged_at; /* the poll that first saw that offset */

const struct failover *failover_latest(void)
{
    return &failover;
}

const char *failover_state_name(void)
{
    static const char *const names[] = {"none", "holding",     "switching",
                                        "done", "rolled_back", "failed"};

    return names[failover.state];
}

bool failover_is_open(void)
{
    return failover.state == FAILOVER_HOLDING || failover.state == FAILOVER_SWITCHING;
}

static void enter(enum failover_state state, const char *why)
{
    bool has_changed = state != failover.state;

    failover.state = state;
    snprintf(failover.why, sizeof failover.why, "%s", why);
    if (has_changed)
        redis.Log(shim.log, "notice", "%s is %s: %s", failover.id, failover_state_name(), why);
}

static int ask_gate(const struct replication *replication, int64_t now,
                    struct tidegate_verdict *verdict, struct tidegate_explanation *why,
                    struct tidegate_error *error)
{
    static const char *const collections[] = {"the replication stream"};
    const struct tidegate_position written = {TIDEGATE_AT, .frontier = replication->offset};
    const struct tidegate_position acknowledged = {replication->is_online ? TIDEGATE_AT
                                                                          : TIDEGATE_UNNAMED,
                                                   .frontier = replication->acknowledged};
    const struct tidegate_replica replicas[] = {
        {"the primary", TIDEGATE_OUTGOING, 0, &written},
        {"the replica", TIDEGATE_TARGET, MAX(replication->silent_seconds, 0) * 1000, &acknowledged},
    };
    const struct tidegate_cutover cutover = {
        .size = sizeof cutover,
        .id = failover.id,
        .replica_count = replication->is_connected ? 2 : 1,
        .replicas = replicas,
        .collection_count = 1,
        .collection_names = collections,
        .report_interval = REPORT_INTERVAL_MS,
        .unchanged_for = (now - acknowledged_at) / 1000,
    };
    int result = tidegate_cutover_decide(shim.gate, TIDEGATE_NOW, &cutover, verdict, error);

    if (!result)
        tidegate_cutover_explain(&cutover, verdict, why);
    return result;
}

/* Never with FORCE, so the replica takes over only once it has every write. */
static void switch_over(struct context *context)
{
    char refusal[256];
    struct reply *reply =
        redis.Call(context, "FAILOVER", "Ecclcl", "TO", failover.target.host,
                   (long long)failover.target.port, "TIMEOUT", (long long)shim.failover_pause_ms);

    if (reply_is_refusal(reply, refusal, sizeof refusal))
        enter(FAILOVER_FAILED, refusal);
    else
        enter(FAILOVER_SWITCHING, "writes are paused until the replica has them all");
}

static void follow_gate(struct context *context, const struct replication *replication, int64_t now)
{
    struct tidegate_verdict verdict = {.size = sizeof verdict};
    struct tidegate_explanation why;
    struct tidegate_error error;

    if (replication->acknowledged != last_acknowledged)
        acknowledged_at = now;
    last_acknowledged = replication->acknowledged;
    int result = ask_gate(replication, now, &verdict, &why, &error);
    if (verdict.deferred)
        return;
    failover.lag = result ? TIDEGATE_NONE : verdict.lag;
    if (result)
        enter(FAILOVER_HOLDING, error.message);
    else if (verdict.ruling == TIDEGATE_CUTOVER_COMMIT)
        switch_over(context);
    else
        enter(verdict.ruling == TIDEGATE_CUTOVER_HOLD ? FAILOVER_HOLDING : FAILOVER_ROLLED_BACK,
              why.text);
}

static void follow_switch(const struct replication *replication, bool is_primary)
{
    if (replication->awaits_replica)
        return;
    if (replication->is_failing_over)
        enter(FAILOVER_SWITCHING,
              "writes are paused until the replica takes over; if this lasts, check that it is "
              "running and that this server's masterauth is right");
    else if (is_primary)
        enter(FAILOVER_FAILED, "the server gave up, and is still the primary; its log says why");
    else
        enter(FAILOVER_DONE, "this server is now a replica");
}

static void roll_back(const char *why)
{
    struct tidegate_verdict verdict = {.size = sizeof verdict};

    (void)tidegate_cutover_abort(shim.gate, TIDEGATE_NOW, failover.id, why, &verdict, NULL);
    enter(FAILOVER_ROLLED_BACK, why);
}

static void follow(struct context *context, int64_t now)
{
    struct replication replication = replication_read(context, &failover.target);
    bool is_primary = redis.GetContextFlags(context) & CONTEXT_PRIMARY;
    struct tidegate_error error;

    if (failover.state == FAILOVER_SWITCHING)
        follow_switch(&replication, is_primary);
    else if (!is_primary || replication.is_failing_over)
        roll_back("something else changed this server's role first");
    else if (replication_check_no_sentinel(context, &error))
        roll_back(error.message);
    else
        follow_gate(context, &replication, now);
}

int64_t failover_step(struct context *context, int64_t now)
{
    if (!failover_is_open())
        return NEVER;
    if (now >= poll_at) {
        poll_at = now + POLL_MICROSECONDS;
        follow(context, now);
    }
    return poll_at;
}

static bool has_gate(void)
{
    const char *kind = tidegate_gate_kind(shim.gate);

    return kind && !strcmp(kind, "cutover");
}

/* The store keeps a cut-over open through a restart, and no command could end it. */
static void abort_if_orphaned(void *unused, const struct tidegate_open_cutover *open)
{
    struct tidegate_verdict verdict = {.size = sizeof verdict};

    (void)unused;
    if (!failover_is_open() || strcmp(open->id, failover.id) != 0)
        (void)tidegate_cutover_abort(shim.gate, TIDEGATE_NOW, open->id,
                                     "the server was no longer following it", &verdict, NULL);
}

void failover_on_reload(void)
{
    if (has_gate())
        (void)tidegate_cutover_each_open(shim.gate, TIDEGATE_NOW, abort_if_orphaned, NULL, NULL);
    else if (failover.state == FAILOVER_HOLDING)
        enter(FAILOVER_FAILED, "a reload removed the cutover gate " GATE_NAME);
}

static int check_can_begin(struct context *context, const struct replication *replication,
                           const struct address *target, struct tidegate_error *error)
{
    int flags = redis.GetContextFlags(context);

    if (!has_gate())
        return shim_refuse_undefined("cutover gate", GATE_NAME, error);
    if (flags & CONTEXT_CLUSTER)
        return error_set(error, TIDEGATE_CONFLICT, "in cluster mode, use CLUSTER FAILOVER");
    if (failover_is_open() || replication->is_failing_over)
        return error_set(error, TIDEGATE_CONFLICT, "a failover is already under way");
    if (!(flags & CONTEXT_PRIMARY))
        return error_set(error, TIDEGATE_CONFLICT, "a failover starts on the primary");
    if (!target && replication->replica_count > 1)
        return error_set(error, TIDEGATE_BAD_REQUEST,
                         "there are several replicas; name one with TO host port");
    if (!replication->is_connected)
        return error_set(error, TIDEGATE_NOT_FOUND,
                         "no %sreplica is connected; see INFO replication", target ? "such " : "");
    return replication_check_no_sentinel(context, error);
}

int failover_begin(struct context *context, const struct address *target,
                   struct tidegate_error *error)
{
    static int64_t last_number;
    struct replication replication = replication_read(context, target);
    int result = check_can_begin(context, &replication, target, error);

    if (result)
        return result;
    last_number = MAX(tidegate_now(shim.library), last_number + 1);
    failover = (struct failover){.target = replication.address, .lag = TIDEGATE_NONE};
    snprintf(failover.id, sizeof failover.id, "failover-%" PRId64, last_number);
    /* The gate is first asked before the server sleeps, since writes must not be paused in the
     * middle of a transaction. */
    enter(FAILOVER_HOLDING, "the gate has not been asked yet");
    poll_at = 0;
    last_acknowledged = TIDEGATE_NONE;
    return TIDEGATE_OK;
}

static int refuse_none_holding(struct tidegate_error *error)
{
    return error_set(error, TIDEGATE_CONFLICT, "no failover is holding; the latest is %s",
                     failover_state_name());
}

int failover_approve(const char *reason, struct tidegate_error *error)
{
    struct tidegate_verdict verdict = {.size = sizeof verdict};

    if (failover.state != FAILOVER_HOLDING)
        return refuse_none_holding(error);
    return tidegate_cutover_approve(shim.gate, TIDEGATE_NOW, failover.id, reason, &verdict, error);
}

static int abort_switch(struct context *context, struct tidegate_error *error)
{
    char refusal[256];

    if (!replication_read(context, NULL).awaits_replica)
        return error_set(error, TIDEGATE_CONFLICT,
                         "the replica may already be a primary; FAILOVER ABORT could leave two");
    if (reply_is_refusal(redis.Call(context, "FAILOVER", "Ec", "ABORT"), refusal, sizeof refusal))
        return error_set(error, TIDEGATE_HOST_FAILED, "%s", refusal);
    return TIDEGATE_OK;
}

int failover_abort(struct context *context, const char *reason, struct tidegate_error *error)
{
    struct tidegate_verdict verdict = {.size = sizeof verdict};

    if (!failover_is_open())
        return refuse_none_holding(error);
    int result =
        failover.state == FAILOVER_SWITCHING
            ? abort_switch(context, error)
            : tidegate_cutover_abort(shim.gate, TIDEGATE_NOW, failover.id, reason, &verdict, error);
    /* A gate that has not been asked has nothing to abort. And a failover that outlived a store's
     * fault would go ahead against the operator's word. */
    if (result && result != TIDEGATE_NOT_FOUND && result != TIDEGATE_STORE_FAILED)
        return result;
    enter(FAILOVER_ROLLED_BACK,
          result == TIDEGATE_STORE_FAILED
              ? "an operator aborted it; the store failed, so that is not in the audit"
              : "an operator aborted it");
    return TIDEGATE_OK;
}
