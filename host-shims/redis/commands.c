#include "commands.h"

#include "loop.h"
#include "pacing.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <tidegate/host.h>

enum {
    SUBCOMMANDS_MAX = 32
};

static const struct subcommand *subcommands[SUBCOMMANDS_MAX];
static int subcommand_count;

const struct rights rights_to_look = {ANY_SERVER, {"info"}, "INFO"};
const struct rights rights_to_control = {
    "admin " ANY_SERVER, {"config", "set", "hz", "10"}, "CONFIG SET"};

bool word_is(const struct string *word, const char *expected)
{
    size_t length = 0;
    const char *text = redis.StringPtrLen(word, &length);

    return length == strlen(expected) && !strcasecmp(text, expected);
}

int call_read_text(const struct call *call, int index, const char *what, const char **text)
{
    size_t length = 0;

    *text = redis.StringPtrLen(call->words[index], &length);
    if (length > TIDEGATE_REASON_MAX || !text_is_valid(*text, length))
        return error_set(call->error, TIDEGATE_BAD_REQUEST,
                         "%s must be at most %d bytes of UTF-8, with no NUL", what,
                         TIDEGATE_REASON_MAX);
    return TIDEGATE_OK;
}

int call_read_count(const struct call *call, int index, const char *what, int64_t *count)
{
    const char *text = NULL;

    if (call_read_text(call, index, what, &text) || integer_parse(text, count) || *count < 0)
        return error_set(call->error, TIDEGATE_BAD_REQUEST, "%s must be a whole number, 0 or more",
                         what);
    return TIDEGATE_OK;
}

static int read_duration(const struct call *call, int index, int64_t *milliseconds)
{
    const char *text = NULL;

    if (call_read_text(call, index, "FOR", &text) || duration_parse(text, milliseconds) ||
        *milliseconds <= 0)
        return error_set(call->error, TIDEGATE_BAD_REQUEST,
                         "FOR takes a duration above 0 with a unit, such as 10m");
    return TIDEGATE_OK;
}

int call_refuse_word(const struct call *call, int index)
{
    return error_set(call->error, TIDEGATE_BAD_REQUEST,
                     "syntax error at \"%.80s\"; try TIDEGATE HELP",
                     redis.StringPtrLen(call->words[index], NULL));
}

int call_read_options(const struct call *call, int first, const char **reason, int64_t *duration)
{
    int result = TIDEGATE_OK;

    for (int index = first; index < call->count && !result; index += 2) {
        bool has_value = index + 1 < call->count;

        if (has_value && !*reason && word_is(call->words[index], "reason"))
            result = call_read_text(call, index + 1, "a reason", reason);
        else if (has_value && duration && !*duration && word_is(call->words[index], "for"))
            result = read_duration(call, index + 1, duration);
        else
            result = call_refuse_word(call, index);
    }
    return result;
}

int call_ok_unless(const struct call *call, int result)
{
    if (!result)
        redis.ReplyWithSimpleString(call->context, "OK");
    return result;
}

int commands_help(const struct call *call)
{
    redis.ReplyWithArray(call->context, 1 + 2L * subcommand_count);
    redis.ReplyWithSimpleString(call->context,
                                "TIDEGATE <subcommand> [<arg> ...]. Subcommands are:");
    for (int index = 0; index < subcommand_count; index++) {
        redis.ReplyWithSimpleString(call->context, subcommands[index]->usage);
        redis.ReplyWithSimpleString(call->context, subcommands[index]->help);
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

/* The server has matched one already. */
static const struct subcommand *find_subcommand(const struct string *name)
{
    int index = 0;

    while (index < subcommand_count - 1 && !word_is(name, subcommands[index]->name))
        index++;
    return subcommands[index];
}

static int handle(struct context *context, struct string **words, int count)
{
    const struct subcommand *subcommand = find_subcommand(words[1]);
    struct tidegate_error error;
    const struct call call = {context, words + 2, count - 2, &error};
    char refusal[sizeof error.message + 8];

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

bool commands_start(struct context *context)
{
    subcommand_count = 0;
    return redis.CreateCommand(context, "tidegate", NULL, "", 0, 0, 0) == API_OK;
}

bool commands_add(struct context *context, const struct subcommand *table)
{
    struct command *parent = redis.GetCommand(context, "tidegate");

    for (const struct subcommand *row = table; row->name; row++) {
        if (subcommand_count == SUBCOMMANDS_MAX ||
            redis.CreateSubcommand(parent, row->name, handle, row->rights->flags, 0, 0, 0) !=
                API_OK)
            return false;
        subcommands[subcommand_count++] = row;
    }
    return true;
}
