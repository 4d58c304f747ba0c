#include "controls.h"

#include "requests.h"
#include "shim.h"
#include "util/error.h"

static int relay(const struct call *call, const char *op, const char *name, const char *member)
{
    requests_begin(name);
    return requests_answer(call->context, op, member, call->error);
}

static int run_status(const struct call *call)
{
    return relay(call, "status", NULL, NULL);
}

static int run_history(const struct call *call)
{
    return relay(call, "history", MONITOR_NAME, "entries");
}

static int run_minutes(const struct call *call)
{
    tidegate_write_boolean(requests_begin(MONITOR_NAME), "minutes", true);
    return requests_answer(call->context, "history", NULL, call->error);
}

static int run_audit(const struct call *call)
{
    return relay(call, "audit", GATE_NAME, "entries");
}

static int run_metrics(const struct call *call)
{
    return relay(call, "metrics", NULL, "text");
}

static int run_reload(const struct call *call)
{
    int result = relay(call, "reload", NULL, NULL);

    shim_announce_reload();
    return result;
}

static int set_limit(const struct call *call, int first_option, int64_t limit)
{
    struct tidegate_manual_limit manual = {.size = sizeof manual, .limit = limit};
    int result = call_read_options(call, first_option, &manual.reason, &manual.duration);
    struct tidegate_monitor_status status = {.size = sizeof status};

    if (!result)
        result = tidegate_monitor_set_limit(shim.monitor, TIDEGATE_NOW, &manual, call->error);
    if (result || tidegate_monitor_status(shim.monitor, TIDEGATE_NOW, &status, NULL) ||
        !status.store_doubt.code)
        return call_ok_unless(call, result);
    error_prefix(&status.store_doubt, "OK, but it will not survive a restart: ");
    redis.ReplyWithSimpleString(call->context, status.store_doubt.message);
    return TIDEGATE_OK;
}

static int run_pause(const struct call *call)
{
    return set_limit(call, 0, 0);
}

static int run_limit(const struct call *call)
{
    int64_t limit = 0;
    int result = call_read_count(call, 0, "a limit", &limit);

    return result ? result : set_limit(call, 1, limit);
}

static int run_resume(const struct call *call)
{
    const char *reason = NULL;
    int result = call_read_options(call, 0, &reason, NULL);

    return result ? result
                  : call_ok_unless(call, tidegate_monitor_resume(shim.monitor, TIDEGATE_NOW, reason,
                                                                 call->error));
}

const struct subcommand control_subcommands[] = {
    {"pause", run_pause, &rights_to_control, 0, 4, "PAUSE [FOR <duration>] [REASON <text>]",
     "    Hold all jobs."},
    {"limit", run_limit, &rights_to_control, 1, 5, "LIMIT <keys> [FOR <duration>] [REASON <text>]",
     "    Fix how many keys are scanned a second."},
    {"resume", run_resume, &rights_to_control, 0, 2, "RESUME [REASON <text>]",
     "    End a pause or a fixed limit."},
    {"status", run_status, &rights_to_look, 0, 0, "STATUS",
     "    Show the limit, the failover and why."},
    {"history", run_history, &rights_to_look, 0, 0, "HISTORY",
     "    Show recent ticks and actions."},
    {"minutes", run_minutes, &rights_to_look, 0, 0, "MINUTES",
     "    Show the last day by the minute."},
    {"audit", run_audit, &rights_to_look, 0, 0, "AUDIT",
     "    Show the gate's verdicts and approvals."},
    {"metrics", run_metrics, &rights_to_look, 0, 0, "METRICS", "    Return Prometheus text."},
    {"reload", run_reload, &rights_to_control, 0, 0, "RELOAD",
     "    Read the file and its policy again."},
    {"help", commands_help, &rights_to_look, 0, 0, "HELP", "    Print this help."},
    {0},
};
