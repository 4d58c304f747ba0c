/* The gated failover as the adapter sees it: its subcommands, INFO fields and status. */
#include "commands.h"
#include "failover.h"
#include "jobs/jobs.h"

#include <stdio.h>

static int run_failover(const struct call *call)
{
    struct address target = {0};
    const char *host = NULL;

    if (!call->count)
        return call_ok_unless(call, failover_begin(call->context, NULL, call->error));
    if (call->count != 3 || !word_is(call->words[0], "to"))
        return call_refuse_word(call, 0);
    if (call_read_text(call, 1, "a host", &host) ||
        call_read_count(call, 2, "a port", &target.port))
        return call->error->code;
    snprintf(target.host, sizeof target.host, "%s", host);
    return call_ok_unless(call, failover_begin(call->context, &target, call->error));
}

static int run_approve(const struct call *call)
{
    const char *reason = NULL;
    int result = call_read_options(call, 0, &reason, NULL);

    return result ? result : call_ok_unless(call, failover_approve(reason, call->error));
}

static int run_abort(const struct call *call)
{
    const char *reason = NULL;
    int result = call_read_options(call, 0, &reason, NULL);

    return result ? result
                  : call_ok_unless(call, failover_abort(call->context, reason, call->error));
}

static const struct rights rights_to_fail_over = {"admin " ANY_SERVER, {"failover"}, "FAILOVER"};

static const struct subcommand subcommands[] = {
    {"failover", run_failover, &rights_to_fail_over, 0, 3, "FAILOVER [TO <host> <port>]",
     "    Fail over once the gate opens."},
    {"approve", run_approve, &rights_to_fail_over, 0, 2, "APPROVE [REASON <text>]",
     "    Let a failover that needs approval go ahead when it is ready."},
    {"abort", run_abort, &rights_to_fail_over, 0, 2, "ABORT [REASON <text>]",
     "    End the failover."},
    {0},
};

static bool start(struct context *context)
{
    return commands_add(context, subcommands);
}

static void write_info(struct info_section *section)
{
    redis.InfoAddFieldCString(section, "failover_state", failover_state_name());
    redis.InfoAddFieldLongLong(section, "failover_lag", failover_latest()->lag);
}

static void write_status(struct tidegate_writer *out)
{
    const struct failover *failover = failover_latest();

    if (failover->state == FAILOVER_NONE) {
        tidegate_write_null(out, "failover");
        return;
    }
    tidegate_write_object(out, "failover");
    tidegate_write_text(out, "id", failover->id);
    tidegate_write_text(out, "state", failover_state_name());
    tidegate_write_text(out, "host", failover->target.host);
    tidegate_write_integer(out, "port", failover->target.port);
    tidegate_write_optional(out, "lag", failover->lag);
    tidegate_write_text(out, "why", failover->why);
    tidegate_write_end(out);
}

const struct job_kind failover_kind = {
    .start = start,
    .is_open = failover_is_open,
    .on_reload = failover_on_reload,
    .write_info = write_info,
    .write_status = write_status,
    .step = failover_step,
};
