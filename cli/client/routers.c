/* `tidegate backend` and `unpin`. */
#include "client/daemon.h"
#include "client/fleet_answer.h"
#include "output/table.h"

static int set_backend(struct daemon *daemon, const struct arguments *arguments)
{
    char *const *operands = arguments->operands;
    struct tidegate_writer *request = daemon_request(daemon, operands[0]);

    tidegate_write_text(request, "backend", operands[1]);
    tidegate_write_text(request, "state", operands[2]);
    tidegate_write_boolean(request, "keep_queue", true);
    int code = daemon_call(daemon, "backend");
    if (code)
        return code;

    const struct json *answer = daemon->answer;
    if (!daemon->prints_json)
        print_line("%s: %s is %s", operands[0], operands[1], operands[2]);
    code = fleet_answer_report(answer);
    if (answer_text(answer, "store_error"))
        command_fail(EXIT_OK, "%s", answer_text(answer, "store_error"));
    else if (json_member(answer, "durable") && !answer_flag(answer, "durable"))
        command_fail(EXIT_OK, "a restart of the daemon before then ends this");
    return code;
}

static int unpin(struct daemon *daemon, const struct arguments *arguments)
{
    const char *router = arguments->operands[0];
    const char *pin = arguments->operands[1];

    tidegate_write_text(daemon_request(daemon, router), "pin", pin);
    int code = daemon_call(daemon, "unpin");
    if (code)
        return code;
    if (!answer_flag(daemon->answer, "unpinned"))
        return command_fail(EXIT_NOT_FOUND, "%s has no pin \"%s\"", router, pin);
    if (!daemon->prints_json)
        print_line("%s: unpinned %s", router, pin);
    return EXIT_OK;
}

static int run_backend(const struct arguments *arguments)
{
    return daemon_session(arguments, set_backend);
}

static int run_unpin(const struct arguments *arguments)
{
    return daemon_session(arguments, unpin);
}

const struct command backend_command = {
    .name = "backend",
    .operands = "ROUTER BACKEND STATE",
    .least_operands = 3,
    .most_operands = 3,
    .summary = "Set the state of a router's backend.",
    .details =
        "ready sends; uninitialized and connecting queue; failed, closing and closed reject.\n"
        "With a state_dir, closed survives a restart.\n"
        "In a fleet it holds on every member, and exits with 5 if one has not applied it yet.\n\n"
        "Queued ids stay for the next sweep by whoever queued them.\n",
    .options = {DAEMON_OPTIONS},
    .run = run_backend,
};

const struct command unpin_command = {
    .name = "unpin",
    .operands = "ROUTER PIN",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "End a pin, so that the rules choose its backend again.",
    .details = "Exits with 4 if there is no such pin.\n",
    .options = {DAEMON_OPTIONS},
    .run = run_unpin,
};
