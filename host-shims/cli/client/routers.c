/* `tidegate backend` and `unpin`. */
#include "client/daemon.h"
#include "client/table.h"
#include "reply.h"

static int set_backend(struct daemon *daemon, const struct arguments *arguments)
{
    char *const *operands = arguments->operands;
    yajl_gen request = daemon_request(daemon, operands[0]);
    struct table table = {{"OUTCOME", "ID"}};

    reply_text(request, "backend", operands[1]);
    reply_text(request, "state", operands[2]);
    int code = daemon_call(daemon, "backend");
    if (code)
        return code;

    for (uint32_t release = 0; tidegate_release_name(release); release++) {
        EACH_JSON (id, json_member(daemon->answer, tidegate_release_name(release))) {
            table_add(&table, tidegate_release_name(release));
            table_add(&table, id->text);
        }
    }
    if (table.first)
        code = command_fail(EXIT_ATTENTION, "these ids left the queue and were handed to this "
                                            "command alone; pass them on to whoever queued them");
    if (daemon->prints_json) {
        arena_free(&table.arena);
        return code;
    }
    print_line("%s: %s is %s", operands[0], operands[1], operands[2]);
    table_print_apart(&table);
    return code;
}

static int unpin(struct daemon *daemon, const struct arguments *arguments)
{
    const char *router = arguments->operands[0];
    const char *pin = arguments->operands[1];

    reply_text(daemon_request(daemon, router), "pin", pin);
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
        "ready sends; uninitialized and connecting queue; failed, closing and closed reject.\n\n"
        "Ids that leave the queue are handed to whoever sets the state, once. So this command\n"
        "gets them, and whoever queued them does not. It then prints them and exits with 5.\n",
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
