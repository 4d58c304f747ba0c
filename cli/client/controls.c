/* `tidegate pause`, `set-limit`, `resume` and `reload`. */
#include "client/daemon.h"
#include "client/fleet_answer.h"
#include "output/table.h"
#include "util/monotonic.h"
#include "util/number.h"

#include <string.h>
#include <unistd.h>

enum {
    REASON = DAEMON_OPTION_COUNT,
    FOR,
};

enum {
    ACTUATOR_PATIENCE_MS = 12000,
    ACTUATOR_CHECK_US = 20000,
};

#define REASON_OPTION [REASON] = DAEMON_REASON_OPTION("status, history")
#define FOR_OPTION [FOR] = {"for", 'f', "DURATION", "end by itself after this long, such as 30m"}
#define WAITS_FOR_ACTUATORS                                                                        \
    "Returns once the monitor's actuators have applied it, and exits with 5 if one fails to.\n"    \
    "In a fleet it holds on every member, and exits with 5 if one has not applied it yet.\n"

/* Returns NULL, with `fault` set, if the daemon did not answer. */
static const struct json *ask_for_monitor(struct daemon *daemon, const char *name)
{
    daemon_request(daemon, name);
    return daemon_send(daemon, "status")
               ? NULL
               : json_member(json_member(daemon->answer, "monitors"), name);
}

static bool any_is_pending(const struct json *actuators)
{
    EACH_JSON (actuator, actuators)
        if (answer_flag(actuator, "pending"))
            return true;
    return false;
}

static bool any_can_stop_the_job(const struct json *actuators)
{
    EACH_JSON (actuator, actuators) {
        const char *on_pause = answer_text(actuator, "on_pause");
        if (answer_flag(actuator, "signals_pause") || (on_pause && !strcmp(on_pause, "zero")))
            return true;
    }
    return false;
}

/* An operator needs to know that the job has heard, not only that the daemon has. */
static int await_actuators(struct daemon *daemon, const char *name, bool pausing)
{
    int64_t deadline = monotonic_ms() + ACTUATOR_PATIENCE_MS;
    const struct json *actuators = NULL;
    int code = EXIT_OK;

    for (;; usleep(ACTUATOR_CHECK_US)) {
        const struct json *monitor = ask_for_monitor(daemon, name);
        if (!monitor)
            return command_fail(EXIT_ATTENTION, "done, but then: %s", daemon->fault.message);
        actuators = json_member(monitor, "actuators");
        if (!any_is_pending(actuators) || monotonic_ms() >= deadline)
            break;
    }
    EACH_JSON (actuator, actuators) {
        const char *error = answer_text(actuator, "error");
        if (error || answer_flag(actuator, "pending"))
            code = command_fail(EXIT_ATTENTION, "%s has not applied it, and will be retried: %s",
                                answer_text(actuator, "target"), error ? error : "still running");
    }
    if (pausing && actuators && actuators->count && !any_can_stop_the_job(actuators))
        command_fail(EXIT_OK, "no actuator of %s stops its job on a pause (see on_pause)", name);
    return code;
}

static int control(struct daemon *daemon, const struct arguments *arguments, const char *op)
{
    const char *name = arguments->operands[0];

    if (arguments->options[REASON])
        tidegate_write_text(daemon->request, "reason", arguments->options[REASON]);
    int code = daemon_call(daemon, op);
    if (code)
        return code;

    const struct json *answer = daemon->answer;
    if (!daemon->prints_json)
        print_line("%s: limit %s, %s", name, answer_text(answer, "limit"),
                   answer_text(answer, "why"));
    int fleets_code = fleet_answer_report(answer);
    if (answer_text(answer, "store_error") && fleet_answer_is_shared(answer))
        command_fail(EXIT_OK, "this member's store failed: %s", answer_text(answer, "store_error"));
    else if (answer_text(answer, "store_error"))
        command_fail(EXIT_OK, "this is in force, but will not survive a restart: %s",
                     answer_text(answer, "store_error"));
    else if (json_member(answer, "durable") && !answer_flag(answer, "durable") &&
             !fleet_answer_is_shared(answer))
        command_fail(EXIT_OK, "the file has no state_dir, so a restart of the daemon %sends this",
                     json_member(answer, "fleet") ? "before then " : "");
    code = await_actuators(daemon, name, answer_integer(answer, "limit") == 0);
    return code ? code : fleets_code;
}

/* `pause` is this with no second operand. */
static int set_limit(struct daemon *daemon, const struct arguments *arguments)
{
    const char *typed_limit = arguments->operands[1];
    const char *typed_duration = arguments->options[FOR];
    int64_t limit = 0;
    int64_t duration = 0;

    if (typed_limit && (integer_parse(typed_limit, &limit) || limit < 0))
        return command_misused(arguments->command, "the limit must be a whole number, not \"%s\"",
                               typed_limit);
    if (typed_duration && (duration_parse(typed_duration, &duration) || !duration))
        return command_misused(
            arguments->command,
            "--for takes a duration above 0 with a unit, such as 30m, not \"%s\"", typed_duration);
    struct tidegate_writer *request = daemon_request(daemon, arguments->operands[0]);
    tidegate_write_integer(request, "limit", limit);
    if (duration)
        tidegate_write_integer(request, "for", duration);
    return control(daemon, arguments, "set_limit");
}

static int resume(struct daemon *daemon, const struct arguments *arguments)
{
    daemon_request(daemon, arguments->operands[0]);
    return control(daemon, arguments, "resume");
}

static int reload(struct daemon *daemon, const struct arguments *arguments)
{
    (void)arguments;
    daemon_request(daemon, NULL);
    int code = daemon_call(daemon, "reload");
    if (!code && !daemon->prints_json)
        print_line("generation %s, policy %s %s", answer_text(daemon->answer, "generation"),
                   answer_text(daemon->answer, "plugin"), answer_text(daemon->answer, "version"));
    return code;
}

static int run_set_limit(const struct arguments *arguments)
{
    return daemon_session(arguments, set_limit);
}

static int run_resume(const struct arguments *arguments)
{
    return daemon_session(arguments, resume);
}

static int run_reload(const struct arguments *arguments)
{
    return daemon_session(arguments, reload);
}

const struct command pause_command = {
    .name = "pause",
    .operands = "NAME",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Stop a monitor's work until it is resumed.",
    .details = WAITS_FOR_ACTUATORS,
    .options = {DAEMON_OPTIONS, REASON_OPTION, FOR_OPTION},
    .run = run_set_limit,
};

const struct command set_limit_command = {
    .name = "set-limit",
    .operands = "NAME LIMIT",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Fix a monitor's limit, above every rule.",
    .details = WAITS_FOR_ACTUATORS,
    .options = {DAEMON_OPTIONS, REASON_OPTION, FOR_OPTION},
    .run = run_set_limit,
};

const struct command resume_command = {
    .name = "resume",
    .operands = "NAME",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "End a pause or a fixed limit; pacing goes on from there.",
    .details = WAITS_FOR_ACTUATORS,
    .options = {DAEMON_OPTIONS, REASON_OPTION},
    .run = run_resume,
};

const struct command reload_command = {
    .name = "reload",
    .summary = "Have a running daemon read its file and policies again.",
    .details = "If the daemon refuses them it goes on as it was, and this exits with 1 and why.\n",
    .options = {DAEMON_OPTIONS},
    .run = run_reload,
};
