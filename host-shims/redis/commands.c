#include "commands.h"

#include "jobs/delete/queue.h"
#include "jobs/failover/failover.h"
#include "loop.h"
#include "pacing.h"
#include "requests.h"
#include "shim.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

/* A handler replies unless it fails. `words` are those after the subcommand. */
struct call {
    struct context *context;
    struct string **words;
    int count;
    struct tidegate_error *error;
};

static bool is_word(const struct string *word, const char *expected)
{
    size_t length = 0;
    const char *text = redis.StringPtrLen(word, &length);

    return length == strlen(expected) && !strcasecmp(text, expected);
}

static int read_text(const struct call *call, int index, const char *what, const char **text)
{
    size_t length = 0;

    *text = redis.StringPtrLen(call->words[index], &length);
    if (length > TIDEGATE_REASON_MAX || !text_is_valid(*text, length))
        return error_set(call->error, TIDEGATE_BAD_REQUEST,
                         "%s must be at most %d bytes of UTF-8, with no NUL", what,
                         TIDEGATE_REASON_MAX);
    return TIDEGATE_OK;
}

static int read_count(const struct call *call, int index, const char *what, int64_t *count)
{
    const char *text = NULL;

    if (read_text(call, index, what, &text) || integer_parse(text, count) || *count < 0)
        return error_set(call->error, TIDEGATE_BAD_REQUEST, "%s must be a whole number, 0 or more",
                         what);
    return TIDEGATE_OK;
}

static int read_duration(const struct call *call, int index, int64_t *milliseconds)
{
    const char *text = NULL;

    if (read_text(call, index, "FOR", &text) || duration_parse(text, milliseconds) ||
        *milliseconds <= 0)
        return error_set(call->error, TIDEGATE_BAD_REQUEST,
                         "FOR takes a duration above 0 with a unit, such as 10m");
    return TIDEGATE_OK;
}

static int refuse_word(const struct call *call, int index)
{
    return error_set(call->error, TIDEGATE_BAD_REQUEST,
                     "syntax error at \"%.80s\"; try TIDEGATE HELP",
                     redis.StringPtrLen(call->words[index], NULL));
}

/* With no `duration`, FOR is refused. */
static int read_options(const struct call *call, int first, const char **reason, int64_t *duration)
{
    int result = TIDEGATE_OK;

    for (int index = first; index < call->count && !result; index += 2) {
        bool has_value = index + 1 < call->count;

        if (has_value && !*reason && is_word(call->words[index], "reason"))
            result = read_text(call, index + 1, "a reason", reason);
        else if (has_value && duration && !*duration && is_word(call->words[index], "for"))
            result = read_duration(call, index + 1, duration);
        else
            result = refuse_word(call, index);
    }
    return result;
}

static int ok_unless(const struct call *call, int result)
{
    if (!result)
        redis.ReplyWithSimpleString(call->context, "OK");
    return result;
}

static int relay(const struct call *call, const char *op, const char *name, const char *member)
{
    return requests_answer(call->context, op, name, member, call->error);
}

static int run_status(const struct call *call)
{
    return relay(call, "status", NULL, NULL);
}

static int run_history(const struct call *call)
{
    return relay(call, "history", MONITOR_NAME, "entries");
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

    jobs_hear_reload();
    failover_hear_reload();
    return result;
}

static int set_limit(const struct call *call, int first_option, int64_t limit)
{
    struct tidegate_manual_limit manual = {.size = sizeof manual, .limit = limit};
    int result = read_options(call, first_option, &manual.reason, &manual.duration);
    struct tidegate_monitor_status status = {.size = sizeof status};

    if (!result)
        result = tidegate_monitor_set_limit(shim.monitor, TIDEGATE_NOW, &manual, call->error);
    if (result || tidegate_monitor_status(shim.monitor, TIDEGATE_NOW, &status, NULL) ||
        !status.store_doubt.code)
        return ok_unless(call, result);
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
    int result = read_count(call, 0, "a limit", &limit);

    return result ? result : set_limit(call, 1, limit);
}

static int run_resume(const struct call *call)
{
    const char *reason = NULL;
    int result = read_options(call, 0, &reason, NULL);

    return result ? result
                  : ok_unless(call, tidegate_monitor_resume(shim.monitor, TIDEGATE_NOW, reason,
                                                            call->error));
}

static int run_delete(const struct call *call)
{
    bool is_dry_run = call->count > 1;
    int64_t id = 0;

    if (is_dry_run && !is_word(call->words[1], "dryrun"))
        return refuse_word(call, 1);
    int result = jobs_add(call->context, call->words[0], is_dry_run, &id, call->error);
    if (!result)
        redis.ReplyWithLongLong(call->context, id);
    return result;
}

static int run_jobs(const struct call *call)
{
    int64_t id = 0;

    if (!call->count) {
        jobs_reply_all(call->context);
        return TIDEGATE_OK;
    }
    int result = read_count(call, 0, "a job's id", &id);
    return result ? result : jobs_reply_one(call->context, id, call->error);
}

static int run_cancel(const struct call *call)
{
    int64_t id = 0;
    int result = read_count(call, 0, "a job's id", &id);

    return result ? result : ok_unless(call, jobs_cancel(id, call->error));
}

static int run_failover(const struct call *call)
{
    struct address target = {0};
    const char *host = NULL;

    if (!call->count)
        return ok_unless(call, failover_begin(call->context, NULL, call->error));
    if (call->count != 3 || !is_word(call->words[0], "to"))
        return refuse_word(call, 0);
    if (read_text(call, 1, "a host", &host) || read_count(call, 2, "a port", &target.port))
        return call->error->code;
    snprintf(target.host, sizeof target.host, "%s", host);
    return ok_unless(call, failover_begin(call->context, &target, call->error));
}

static int run_approve(const struct call *call)
{
    const char *reason = NULL;
    int result = read_options(call, 0, &reason, NULL);

    return result ? result : ok_unless(call, failover_approve(reason, call->error));
}

static int run_abort(const struct call *call)
{
    const char *reason = NULL;
    int result = read_options(call, 0, &reason, NULL);

    return result ? result : ok_unless(call, failover_abort(call->context, reason, call->error));
}

static int run_help(const struct call *);

enum {
    STOCK_WORDS_MAX = 4
};

/* Redis 7.0 leaves modules out of every ACL category, so `+@all -@admin` would not keep a user
 * from these. The caller must therefore also be allowed a stock command of the same weight. */
struct rights {
    const char *flags;
    const char *stock_command[STOCK_WORDS_MAX + 1];
    const char *stock_name;
};

#define ANY_SERVER "deny-script allow-stale"

static const struct rights to_look = {ANY_SERVER, {"info"}, "INFO"};
static const struct rights to_inspect = {
    "admin " ANY_SERVER, {"config", "get", "dir"}, "CONFIG GET"};
static const struct rights to_control = {
    "admin " ANY_SERVER, {"config", "set", "hz", "10"}, "CONFIG SET"};
static const struct rights to_delete = {
    "admin write deny-script", {"config", "set", "hz", "10"}, "CONFIG SET"};
static const struct rights to_fail_over = {"admin " ANY_SERVER, {"failover"}, "FAILOVER"};

static const struct subcommand {
    const char *name;
    int (*run)(const struct call *);
    const struct rights *rights;
    int least_words;
    int most_words;
    const char *usage;
    const char *help;
} subcommands[] = {
    {"delete", run_delete, &to_delete, 1, 2, "DELETE <pattern> [DRYRUN]",
     "    Start a paced delete in this database, and return the job's id."},
    {"jobs", run_jobs, &to_inspect, 0, 1, "JOBS [<id>]", "    Show recent jobs, or one."},
    {"cancel", run_cancel, &to_control, 1, 1, "CANCEL <id>", "    End a job."},
    {"pause", run_pause, &to_control, 0, 4, "PAUSE [FOR <duration>] [REASON <text>]",
     "    Hold all jobs."},
    {"limit", run_limit, &to_control, 1, 5, "LIMIT <keys> [FOR <duration>] [REASON <text>]",
     "    Fix how many keys are scanned a second."},
    {"resume", run_resume, &to_control, 0, 2, "RESUME [REASON <text>]",
     "    End a pause or a fixed limit."},
    {"failover", run_failover, &to_fail_over, 0, 3, "FAILOVER [TO <host> <port>]",
     "    Fail over once the gate opens."},
    {"approve", run_approve, &to_fail_over, 0, 2, "APPROVE [REASON <text>]",
     "    Let a failover that needs approval go ahead when it is ready."},
    {"abort", run_abort, &to_fail_over, 0, 2, "ABORT [REASON <text>]", "    End the failover."},
    {"status", run_status, &to_look, 0, 0, "STATUS", "    Show the limit, the failover and why."},
    {"history", run_history, &to_look, 0, 0, "HISTORY", "    Show recent ticks and actions."},
    {"audit", run_audit, &to_look, 0, 0, "AUDIT", "    Show the gate's verdicts and approvals."},
    {"metrics", run_metrics, &to_look, 0, 0, "METRICS", "    Return Prometheus text."},
    {"reload", run_reload, &to_control, 0, 0, "RELOAD", "    Read the file and its policy again."},
    {"help", run_help, &to_look, 0, 0, "HELP", "    Print this help."},
};

enum {
    SUBCOMMAND_COUNT = sizeof subcommands / sizeof *subcommands
};

static int run_help(const struct call *call)
{
    redis.ReplyWithArray(call->context, 1 + 2L * SUBCOMMAND_COUNT);
    redis.ReplyWithSimpleString(call->context,
                                "TIDEGATE <subcommand> [<arg> ...]. Subcommands are:");
    for (int index = 0; index < SUBCOMMAND_COUNT; index++) {
        redis.ReplyWithSimpleString(call->context, subcommands[index].usage);
        redis.ReplyWithSimpleString(call->context, subcommands[index].help);
    }
    return TIDEGATE_OK;
}

static bool may_run(struct context *context, struct user *user, const char *const *command)
{
    struct string *words[STOCK_WORDS_MAX];
    int count = 0;

    for (; command[count]; count++)
        words[count] = redis.CreateString(context, command[count], strlen(command[count]));
    return redis.ACLCheckCommandPermissions(user, words, count) == API_OK;
}

static bool caller_has(struct context *context, const struct rights *rights)
{
    /* Where the stock command is renamed away, whoever could grant any right stands in. */
    static const char *const granting[] = {"acl", "setuser", "default", NULL};

    /* A primary's stream and the AOF have no user, and Redis 7.0 crashes if asked for one. */
    if (redis.GetContextFlags(context) & (CONTEXT_REPLICATED | CONTEXT_LOADING))
        return false;
    struct string *name = redis.GetCurrentUserName(context);
    struct user *user = name ? redis.GetModuleUserFromUserName(name) : NULL;
    if (!user)
        return false;
    bool is_allowed = may_run(context, user, rights->stock_command) ||
                      (errno == ENOENT && may_run(context, user, granting));
    redis.FreeModuleUser(user);
    return is_allowed;
}

static int handle(struct context *context, struct string **words, int count)
{
    const struct subcommand *subcommand = subcommands;
    struct tidegate_error error;
    const struct call call = {context, words + 2, count - 2, &error};
    char refusal[sizeof error.message + 8];

    /* The server has matched one already. */
    while (subcommand < subcommands + SUBCOMMAND_COUNT - 1 && !is_word(words[1], subcommand->name))
        subcommand++;
    if (call.count < subcommand->least_words || call.count > subcommand->most_words)
        return redis.WrongArity(context);
    redis.AutoMemory(context);
    if (!caller_has(context, subcommand->rights)) {
        snprintf(refusal, sizeof refusal, "NOPERM tidegate|%s is only for users who may run %s",
                 subcommand->name, subcommand->rights->stock_name);
        return redis.ReplyWithError(context, refusal);
    }
    if (subcommand->run(&call)) {
        snprintf(refusal, sizeof refusal, "ERR %s", error.message);
        return redis.ReplyWithError(context, refusal);
    }
    pacing_follow_limit();
    loop_reconsider();
    return API_OK;
}

bool commands_register(struct context *context)
{
    if (redis.CreateCommand(context, "tidegate", NULL, "", 0, 0, 0) != API_OK)
        return false;
    struct command *parent = redis.GetCommand(context, "tidegate");
    for (int index = 0; index < SUBCOMMAND_COUNT; index++)
        if (redis.CreateSubcommand(parent, subcommands[index].name, handle,
                                   subcommands[index].rights->flags, 0, 0, 0) != API_OK)
            return false;
    return true;
}
