/* `tidegate approve`, `abort` and `audit`. */
#include "client/daemon.h"
#include "output/table.h"
#include "output/timestamp.h"

#include <string.h>

enum {
    REASON = DAEMON_OPTION_COUNT
};

/* The command's name is the op. */
static int control(struct daemon *daemon, const struct arguments *arguments)
{
    const char *id = arguments->operands[1];
    struct tidegate_writer *request = daemon_request(daemon, arguments->operands[0]);

    tidegate_write_text(request, "id", id);
    tidegate_write_text(request, "reason", arguments->options[REASON]);
    int code = daemon_call(daemon, arguments->command->name);
    if (code || daemon->prints_json)
        return code;

    const char *verdict = answer_text(daemon->answer, "verdict");
    if (verdict && !strcmp(verdict, "hold"))
        print_line("%s: approved; it commits on the next call that finds it ready", id);
    else
        print_line("%s: %s (%s)", id, verdict, answer_text(daemon->answer, "reason"));
    return EXIT_OK;
}

static int show_audit(struct daemon *daemon, const struct arguments *arguments)
{
    struct table table = {{"TIME", "ID", "EVENT", "WHY"}};

    daemon_request(daemon, arguments->operands[0]);
    int code = daemon_call(daemon, "audit");
    if (code || daemon->prints_json)
        return code;
    EACH_JSON (entry, json_member(daemon->answer, "entries")) {
        const char *why = answer_text(entry, "why");

        table_add(&table, timestamp(answer_integer(entry, "now")).text);
        table_add(&table, answer_text(entry, "id"));
        table_add(&table, answer_text(entry, "event"));
        table_add(&table, why && *why ? why : NULL);
    }
    if (!table.rows)
        puts("nothing has happened yet");
    table_print(&table);
    return EXIT_OK;
}

static int run_control(const struct arguments *arguments)
{
    return daemon_session(arguments, control);
}

static int run_audit(const struct arguments *arguments)
{
    return daemon_session(arguments, show_audit);
}

const struct command approve_command = {
    .name = "approve",
    .operands = "GATE ID",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Let a cut-over commit once it is ready.",
    .details = "For a gate with approval = \"manual\". It never commits one that is not ready.\n",
    .options = {DAEMON_OPTIONS, [REASON] = DAEMON_REASON_OPTION("the audit")},
    .run = run_control,
};

const struct command abort_command = {
    .name = "abort",
    .operands = "GATE ID",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Roll a cut-over back.",
    .details = "Exits with 1 if it has already committed, and with 4 if the gate never saw it.\n",
    .options = {DAEMON_OPTIONS, [REASON] = DAEMON_REASON_OPTION("the audit")},
    .run = run_control,
};

const struct command audit_command = {
    .name = "audit",
    .operands = "GATE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Show a gate's commits, rollbacks, approvals and aborts.",
    .details = "The latest ones, oldest first.\n",
    .options = {DAEMON_OPTIONS},
    .run = run_audit,
};
