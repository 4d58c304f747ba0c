/* The paced delete as the adapter sees it: its subcommands, INFO fields and metrics. */
#include "commands.h"
#include "interruptions.h"
#include "jobs/jobs.h"
#include "queue.h"
#include "redis_group.h"

static int run_delete(const struct call *call)
{
    bool is_dry_run = call->count > 1;
    int64_t id = 0;

    if (is_dry_run && !word_is(call->words[1], "dryrun"))
        return call_refuse_word(call, 1);
    int result = queue_add(call->context, call->words[0], is_dry_run, &id, call->error);
    if (!result)
        redis.ReplyWithLongLong(call->context, id);
    return result;
}

static int run_jobs(const struct call *call)
{
    int64_t id = 0;

    if (!call->count) {
        queue_reply_all(call->context);
        return TIDEGATE_OK;
    }
    int result = call_read_count(call, 0, "a job's id", &id);
    return result ? result : queue_reply_one(call->context, id, call->error);
}

static int run_cancel(const struct call *call)
{
    int64_t id = 0;
    int result = call_read_count(call, 0, "a job's id", &id);

    return result ? result : call_ok_unless(call, queue_cancel(id, call->error));
}

static const struct rights rights_to_inspect = {
    "admin " ANY_SERVER, {"config", "get", "dir"}, "CONFIG GET"};
static const struct rights rights_to_delete = {
    "admin write deny-script", {"config", "set", "hz", "10"}, "CONFIG SET"};

static const struct subcommand subcommands[] = {
    {"delete", run_delete, &rights_to_delete, 1, 2, "DELETE <pattern> [DRYRUN]",
     "    Start a paced delete in this database, and return the job's id."},
    {"jobs", run_jobs, &rights_to_inspect, 0, 1, "JOBS [<id>]", "    Show recent jobs, or one."},
    {"cancel", run_cancel, &rights_to_control, 1, 1, "CANCEL <id>", "    End a job."},
    {0},
};

static bool start(struct context *context)
{
    return commands_add(context, subcommands) && interruptions_subscribe(context);
}

static void write_info(struct info_section *section)
{
    struct queue_totals totals = queue_totals();

    redis.InfoAddFieldLongLong(section, "open_jobs", totals.open);
    redis.InfoAddFieldLongLong(section, "job_percent", (long long)(100 * totals.progress));
    redis.InfoAddFieldLongLong(section, "deleted_keys", totals.deleted);
}

static void publish(void (*add)(void *sink, const struct tidegate_sample *), void *sink)
{
    struct queue_totals totals = queue_totals();
    struct tidegate_sample sample = {sizeof sample, &redis_metrics[REDIS_OPEN_JOBS],
                                     .value = (double)totals.open};

    add(sink, &sample);
    sample.metric = &redis_metrics[REDIS_DELETED_KEYS];
    sample.value = (double)totals.deleted;
    add(sink, &sample);
}

static double remaining(void)
{
    return queue_totals().remaining;
}

static int64_t commands_run(void)
{
    return queue_totals().calls;
}

static const struct paced_work paced_work = {queue_advance, remaining, commands_run};

const struct job_kind delete_kind = {
    .start = start,
    .is_open = queue_has_open,
    .on_reload = queue_on_reload,
    .write_info = write_info,
    .stop = queue_clear,
    .paced_work = &paced_work,
    .publish = publish,
};
