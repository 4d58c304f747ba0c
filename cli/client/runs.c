/* `tidegate ops`. */
#include "client/runs.h"

#include "client/daemon.h"
#include "output/timestamp.h"
#include "util/number.h"

#include <string.h>

static const char *state_of(const struct json *run)
{
    return answer_flag(run, "unresolved") ? "unresolved" : answer_text(run, "state");
}

void runs_table_add(struct table *table, const char *gate, const struct json *run)
{
    table_add(table, gate);
    table_add(table, answer_text(run, "id"));
    table_add(table, state_of(run));
    table_add(table, answer_text(run, "resource"));
    table_add(table, timestamp(answer_integer(run, "updated")).text);
    table_add(table, answer_text(run, "why"));
}

/* Both forms are built, and one is printed once every gate has answered. */
struct listing {
    struct table table;
    struct tidegate_writer *json;
};

static int list_gate(struct daemon *daemon, const char *gate, struct listing *listing)
{
    daemon_request(daemon, gate);
    int code = daemon_send(daemon, "runs");
    if (code)
        return code;
    EACH_JSON (run, json_member(daemon->answer, "runs")) {
        runs_table_add(&listing->table, gate, run);
        tidegate_write_object(listing->json, NULL);
        tidegate_write_text(listing->json, "gate", gate);
        EACH_JSON (member, run)
            answer_copy(listing->json, member);
        tidegate_write_end(listing->json);
    }
    return EXIT_OK;
}

static int list_every_gate(struct daemon *daemon, struct listing *listing)
{
    daemon_request(daemon, NULL);
    int code = daemon_send(daemon, "status");
    if (code)
        return code;

    /* Taken from the session, so that this answer outlives the next calls. */
    struct arena status = daemon->arena;
    const struct json *gates = json_member(daemon->answer, "gates");
    daemon->arena = (struct arena){0};
    EACH_JSON (gate, gates) {
        if (!code && json_member(gate, "runs"))
            code = list_gate(daemon, gate->key, listing);
    }
    arena_free(&status);
    return code;
}

static int list(struct daemon *daemon, const char *gate)
{
    struct listing listing = {RUNS_TABLE, tidegate_writer_open()};

    if (!listing.json)
        return command_fail(EXIT_REFUSED, "out of memory");
    tidegate_write_array(listing.json, "runs");
    int code = gate ? list_gate(daemon, gate, &listing) : list_every_gate(daemon, &listing);

    if (code)
        daemon_report(daemon, code);
    else if (daemon->prints_json)
        code = command_print_json(listing.json);
    else if (listing.table.rows)
        table_print(&listing.table);
    else
        puts("there are no runs");
    table_free(&listing.table);
    tidegate_writer_close(listing.json);
    return code;
}

static void print_field(const char *name, const char *text)
{
    if (text)
        print_line("%-10s %s", name, text);
}

static void print_record(const struct json *run)
{
    static const char *const texts[] = {"why",  "resource", "work",   "principal", "unit",
                                        "head", "nonce",    "cursor", NULL};
    struct table units = {{"UNIT", "OUTCOME", "REASON"}};

    print_field("run", answer_text(run, "id"));
    print_field("state", state_of(run));
    for (const char *const *key = texts; *key; key++)
        print_field(*key, answer_text(run, *key));
    if (!answer_text(run, "resource"))
        return;
    print_field("max_hold", duration_format(answer_integer(run, "max_hold")).text);
    print_field("submitted", timestamp(answer_integer(run, "submitted")).text);
    print_field("updated", timestamp(answer_integer(run, "updated")).text);
    EACH_JSON (unit, json_member(run, "outcomes")) {
        table_add(&units, unit->key);
        table_add(&units, answer_text(unit, "outcome"));
        table_add(&units, answer_text(unit, "reason"));
    }
    table_print_apart(&units);
}

static int show(struct daemon *daemon, const char *gate, const char *id)
{
    tidegate_write_text(daemon_request(daemon, gate), "id", id);
    int code = daemon_call(daemon, "lookup");

    if (!code && !daemon->prints_json)
        print_record(daemon->answer);
    return code;
}

static int cancel(struct daemon *daemon, const char *gate, const char *id)
{
    tidegate_write_text(daemon_request(daemon, gate), "id", id);
    int code = daemon_call(daemon, "cancel");

    if (daemon->store_is_taken)
        return command_fail(code,
                            "only that host can cancel its run. Ask it to, or stop it: a run that "
                            "has not begun to publish is then interrupted, and publishes nothing");
    if (!code && !daemon->prints_json)
        print_line("%s: %s", id, answer_text(daemon->answer, "why"));
    return code;
}

static int talk(struct daemon *daemon, const struct arguments *arguments)
{
    char *const *operands = arguments->operands;

    daemon_allow_fallback(daemon, arguments);
    if (!strcmp(operands[0], "cancel"))
        return cancel(daemon, operands[1], operands[2]);
    daemon->only_peeks = true;
    return strcmp(operands[0], "show") ? list(daemon, operands[1])
                                       : show(daemon, operands[1], operands[2]);
}

static int run_ops(const struct arguments *arguments)
{
    const char *verb = arguments->operands[0];
    bool names_a_run = !strcmp(verb, "show") || !strcmp(verb, "cancel");

    if (!names_a_run && strcmp(verb, "list") != 0)
        return command_misused(&ops_command, "\"%.100s\" is not list, show or cancel", verb);
    if (names_a_run != (arguments->operand_count == 3))
        return command_misused(&ops_command, "ops %s takes %s", verb,
                               names_a_run ? "GATE ID" : "[GATE]");
    return daemon_session(arguments, talk);
}

const struct command ops_command = {
    .name = "ops",
    .operands = "list [GATE] | show GATE ID | cancel GATE ID",
    .least_operands = 1,
    .most_operands = 3,
    .summary = "List, show or cancel maintenance runs.",
    .details = "Each asks the daemon. With -c and no daemon, list and show read the store without\n"
               "locking or writing it, so they work beside any host. cancel then opens the store,\n"
               "which it cannot do while another host owns it.\n",
    .options = {DAEMON_OPTIONS},
    .run = run_ops,
};
