/* `tidegate status`. */
#include "client/daemon.h"
#include "client/fleet_status.h"
#include "client/runs.h"
#include "output/table.h"
#include "output/timestamp.h"
#include "util/number.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static void print_monitors(const struct json *monitors)
{
    struct table table = {{"MONITOR", "LIMIT", "RANGE", "SIGNAL", "BUSY", "ACTION", "WHY"}};

    EACH_JSON (monitor, monitors) {
        char range[48];

        snprintf(range, sizeof range, "%lld..%lld", (long long)answer_integer(monitor, "min_limit"),
                 (long long)answer_integer(monitor, "max_limit"));
        table_add(&table, monitor->key);
        table_add(&table, answer_text(monitor, "limit"));
        table_add(&table, range);
        table_add_number(&table, answer_text(monitor, "signal"));
        table_add_number(&table, answer_text(monitor, "busy"));
        table_add(&table, answer_text(monitor, "action"));
        table_add(&table, answer_text(monitor, "why"));
    }
    table_print_apart(&table);
}

static void print_signals(const struct json *monitors)
{
    struct table table = {{"MONITOR", "SIGNAL", "READING", "BUSY", "STOP_AT", "GOVERNS"}};

    EACH_JSON (monitor, monitors) {
        const struct json *signals = json_member(monitor, "signals");
        const char *governing = answer_text(monitor, "governing");

        /* The first table has said all that there is about a lone main signal. */
        if (!signals || !governing || (signals->count == 1 && json_member(signals, "signal")))
            continue;
        EACH_JSON (signal, signals) {
            table_add(&table, monitor->key);
            table_add(&table, signal->key);
            table_add_number(&table, answer_text(signal, "signal"));
            table_add_number(&table, answer_text(signal, "busy"));
            table_add_number(&table, answer_text(signal, "stop_at"));
            table_add(&table, strcmp(signal->key, governing) != 0 ? NULL : "yes");
        }
    }
    table_print_apart(&table);
}

static void add_time(struct table *table, const struct json *object, const char *key)
{
    table_add(table, answer_text(object, key) ? timestamp(answer_integer(object, key)).text : NULL);
}

static void print_forecasts(const struct json *monitors)
{
    struct table table = {{"MONITOR", "REMAINING", "FINISH", "DEADLINE", "AT_RISK"}};

    EACH_JSON (monitor, monitors) {
        const struct json *forecast = json_member(monitor, "forecast");
        const char *risk = answer_flag(forecast, "at_risk") ? "yes" : "no";

        if (!forecast)
            continue;
        table_add(&table, monitor->key);
        table_add_number(&table, answer_text(forecast, "remaining"));
        add_time(&table, forecast, "finish");
        add_time(&table, forecast, "deadline");
        table_add(&table, answer_text(forecast, "deadline") && answer_text(forecast, "remaining")
                              ? risk
                              : NULL);
    }
    table_print_apart(&table);
}

static void print_clients(const struct json *monitors)
{
    struct table table = {
        {"MONITOR", "CLIENT", "ASKS", "STATE", "FOR", "DONE", "OWED", "REMAINING"}};

    EACH_JSON (monitor, monitors) {
        EACH_JSON (client, json_member(monitor, "clients")) {
            table_add(&table, monitor->key);
            table_add(&table, answer_text(client, "client"));
            table_add(&table, answer_text(client, "asks"));
            table_add(&table, answer_text(client, "state"));
            table_add(&table, duration_round(answer_integer(client, "for")).text);
            table_add_number(&table, answer_text(client, "done"));
            table_add_number(&table, answer_text(client, "owed"));
            table_add_number(&table, answer_text(client, "remaining"));
        }
    }
    table_print_apart(&table);
    EACH_JSON (monitor, monitors) {
        const struct json *listed = json_member(monitor, "clients");
        const struct json *counts = json_member(monitor, "client_counts");

        if (!listed || !counts)
            continue;
        long long held = answer_integer(counts, "held");
        long long all = held + answer_integer(counts, "working") + answer_integer(counts, "silent");
        if (all > (long long)listed->count)
            print_line("%s has %lld clients in all, and %lld of them are held", monitor->key, all,
                       held);
    }
}

static void print_shadows(const struct json *monitors)
{
    struct table table = {{"MONITOR", "SHADOW", "VERSION", "WOULD", "ACTION"}};

    EACH_JSON (monitor, monitors) {
        if (!answer_text(monitor, "shadow"))
            continue;
        table_add(&table, monitor->key);
        table_add(&table, answer_text(monitor, "shadow_plugin"));
        table_add(&table, answer_text(monitor, "shadow_version"));
        table_add(&table, answer_text(monitor, "shadow"));
        table_add(&table, answer_text(monitor, "shadow_action"));
    }
    table_print_apart(&table);
}

static void print_gates(const struct json *gates)
{
    struct table table = {{"GATE", "KIND", "OPEN"}};

    EACH_JSON (gate, gates) {
        const struct json *runs = json_member(gate, "runs");
        const struct json *open = runs ? runs : json_member(gate, "open");

        table_add(&table, gate->key);
        table_add(&table, answer_text(gate, "kind"));
        table_add(&table, open ? real_round(open->count).text : NULL);
    }
    table_print_apart(&table);
}

static void print_cutovers(const struct json *gates)
{
    struct table table = {{"GATE", "CUT-OVER", "AGE", "IDLE", "APPROVED", "REASON", "WHY"}};

    EACH_JSON (gate, gates) {
        if (strcmp(answer_text(gate, "kind"), "cutover") != 0)
            continue;
        EACH_JSON (cutover, json_member(gate, "open")) {
            table_add(&table, gate->key);
            table_add(&table, answer_text(cutover, "id"));
            table_add(&table, duration_round(MAX(answer_integer(cutover, "age"), 0)).text);
            table_add(&table, duration_round(answer_integer(cutover, "idle")).text);
            table_add(&table, answer_flag(cutover, "approved") ? "yes" : NULL);
            table_add(&table, answer_text(cutover, "reason"));
            table_add(&table, answer_text(cutover, "why"));
        }
    }
    table_print_apart(&table);
}

static void print_runs(const struct json *gates)
{
    struct table table = RUNS_TABLE;

    EACH_JSON (gate, gates) {
        EACH_JSON (run, json_member(gate, "runs"))
            runs_table_add(&table, gate->key, run);
    }
    table_print_apart(&table);
    EACH_JSON (gate, gates) {
        if (answer_text(gate, "error"))
            print_line("the runs of %s cannot be read: %s", gate->key, answer_text(gate, "error"));
    }
}

static bool a_gate_needs_attention(const struct json *gates)
{
    bool needs = false;

    EACH_JSON (gate, gates) {
        needs |= answer_text(gate, "error") != NULL;
        EACH_JSON (run, json_member(gate, "runs"))
            needs |= answer_flag(run, "unresolved");
    }
    return needs;
}

static void print_routers(const struct json *routers)
{
    static const char *const counts[] = {"queue_depth", "pins", "sent", "queued", "rejected", NULL};
    struct table table = {
        {"ROUTER", "BACKEND", "STATE", "WAITING", "PINS", "SENT", "QUEUED", "REJECTED"}};

    EACH_JSON (router, routers) {
        EACH_JSON (backend, json_member(router, "backends")) {
            const char *absence = answer_flag(backend, "removed") ? "removed" : "disabled";

            table_add(&table, router->key);
            table_add(&table, backend->key);
            table_add(&table,
                      answer_flag(backend, "enabled") ? answer_text(backend, "state") : absence);
            for (const char *const *count = counts; *count; count++)
                table_add(&table, answer_text(backend, *count));
        }
    }
    table_print_apart(&table);
}

static void print_source_notes(const struct json *monitors)
{
    struct table table = {{"MONITOR", "SOURCE", "NOTE"}};

    EACH_JSON (monitor, monitors) {
        EACH_JSON (source, json_member(monitor, "sources")) {
            if (!answer_text(source, "note"))
                continue;
            table_add(&table, monitor->key);
            table_add(&table, source->key);
            table_add(&table, answer_text(source, "note"));
        }
    }
    table_print_apart(&table);
}

/* Each prints a table from one member of the status, or nothing if it has no rows. */
static const struct {
    const char *section;
    void (*print)(const struct json *section);
} tables[] = {
    {"monitors", print_monitors}, {"monitors", print_signals},   {"monitors", print_forecasts},
    {"monitors", print_clients},  {"monitors", print_shadows},   {"monitors", print_source_notes},
    {"gates", print_gates},       {"gates", print_cutovers},     {"gates", print_runs},
    {"routers", print_routers},   {"fleet", fleet_status_print},
};

static void add_faults(struct table *table, const struct json *monitor, const char *parts)
{
    EACH_JSON (part, json_member(monitor, parts)) {
        if (!answer_text(part, "error"))
            continue;
        table_add(table, monitor->key);
        table_add(table, part->key ? part->key : answer_text(part, "target"));
        table_add(table, answer_text(part, "failures"));
        table_add(table, answer_text(part, "error"));
    }
}

static int show_status(struct daemon *daemon, const struct arguments *arguments)
{
    struct table faults = {{"MONITOR", "FAILING", "TIMES", "CAUSE"}};

    daemon_request(daemon, arguments->operands[0]);
    int code = daemon_call(daemon, "status");
    if (code)
        return code;

    const struct json *status = daemon->answer;
    const char *reload_error = answer_text(status, "reload_error");
    const char *store_error = NULL;
    EACH_JSON (monitor, json_member(status, "monitors")) {
        store_error = answer_text(monitor, "store_error");
        add_faults(&faults, monitor, "sources");
        add_faults(&faults, monitor, "actuators");
    }
    code = faults.rows || reload_error || store_error ||
                   a_gate_needs_attention(json_member(status, "gates")) ||
                   fleet_status_needs_attention(json_member(status, "fleet"))
               ? EXIT_ATTENTION
               : EXIT_OK;
    if (daemon->prints_json) {
        table_free(&faults);
        return code;
    }
    print_line("generation %s, policy %s %s", answer_text(status, "generation"),
               answer_text(status, "plugin"), answer_text(status, "version"));
    if (reload_error)
        print_line("the last reload was refused: %s", reload_error);
    if (store_error)
        print_line("a restart may find other operators' limits: %s", store_error);
    for (size_t index = 0; index < sizeof tables / sizeof *tables; index++)
        tables[index].print(json_member(status, tables[index].section));
    table_print_apart(&faults);
    return code;
}

static int run_status(const struct arguments *arguments)
{
    return daemon_session(arguments, show_status);
}

const struct command status_command = {
    .name = "status",
    .operands = "[NAME]",
    .most_operands = 1,
    .summary = "Show what a running daemon is doing, and why.",
    .details =
        "Exits with 5 if a source or an actuator is failing, a maintenance run is unresolved,\n"
        "the store is in doubt, or the last reload was refused. In a fleet, it also does if this\n"
        "member is cut off, a member's file differs, or one that has gone left a stop.\n",
    .options = {DAEMON_OPTIONS},
    .run = run_status,
};
