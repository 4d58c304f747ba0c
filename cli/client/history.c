/* `tidegate history`. */
#include "client/daemon.h"
#include "output/table.h"
#include "output/timestamp.h"
#include "util/number.h"

#include <string.h>

enum {
    ALL = DAEMON_OPTION_COUNT,
    MINUTES,
};

static bool same_member(const struct json *first, const struct json *second, const char *key)
{
    const char *text = answer_text(first, key);
    const char *other = answer_text(second, key);

    return text && other ? !strcmp(text, other) : text == other;
}

/* A tick that changed nothing, and is not the latest. */
static bool is_repeat(const struct json *entry, const struct json *previous)
{
    static const char *const decisions[] = {"action", "limit",     "would",
                                            "shadow", "governing", NULL};
    bool same = entry->next && answer_text(entry, "action");

    for (const char *const *key = decisions; same && *key; key++)
        same = same_member(entry, previous, *key);
    return same;
}

static void describe_tick(const struct json *entry, char *note, size_t room)
{
    static const struct {
        const char *key;
        const char *words;
    } parts[] = {{"would", "would be"}, {"governing", "governed by"}, {"shadow", "shadow"}};

    for (size_t index = 0; index < sizeof parts / sizeof *parts; index++) {
        const char *value = answer_text(entry, parts[index].key);
        size_t used = strlen(note);

        if (value)
            snprintf(note + used, room - used, "%s%s %s", used ? "; " : "", parts[index].words,
                     value);
    }
}

static const char *governing_reading(const struct json *entry)
{
    const struct json *signals = json_member(entry, "signals");
    const char *name = answer_text(entry, "governing");

    return name && json_member(signals, name) ? answer_text(signals, name)
                                              : answer_text(entry, "signal");
}

static void add_entry(struct table *table, const struct json *entry)
{
    const char *action = answer_text(entry, "action");
    const char *reason = answer_text(entry, "reason");
    int64_t duration = answer_integer(entry, "for");
    char note[TIDEGATE_REASON_MAX + 64] = "";

    if (action)
        describe_tick(entry, note, sizeof note);
    else
        snprintf(note, sizeof note, "%s%s%s%s", duration ? "for " : "",
                 duration ? duration_format(duration).text : "",
                 duration && reason && *reason ? ": " : "", reason ? reason : "");
    table_add(table, timestamp(answer_integer(entry, "now")).text);
    table_add(table, action ? action : answer_text(entry, "event"));
    table_add(table, answer_text(entry, "limit"));
    table_add_number(table, governing_reading(entry));
    table_add_number(table, answer_text(entry, "smoothed"));
    table_add(table, *note ? note : NULL);
}

static int show_history(struct daemon *daemon, const struct arguments *arguments)
{
    struct table table = {{"TIME", "ACTION", "LIMIT", "SIGNAL", "SMOOTHED", "NOTE"}};
    const struct json *previous = NULL;

    daemon_request(daemon, arguments->operands[0]);
    int code = daemon_call(daemon, "history");
    if (code || daemon->prints_json)
        return code;
    EACH_JSON (entry, json_member(daemon->answer, "entries")) {
        if (arguments->options[ALL] || !is_repeat(entry, previous))
            add_entry(&table, entry);
        previous = entry;
    }
    if (!previous)
        puts("nothing has happened yet");
    table_print(&table);
    return EXIT_OK;
}

static void add_minute(struct table *table, const struct json *minute)
{
    char time[sizeof(struct timestamp)];

    snprintf(time, sizeof time, "%.16sZ", timestamp(answer_integer(minute, "now")).text);
    EACH_JSON (signal, json_member(minute, "signals")) {
        table_add(table, time);
        table_add(table, answer_text(minute, "job"));
        table_add(table, answer_text(minute, "limit"));
        table_add(table, signal->key);
        table_add(table, answer_text(signal, "median"));
        table_add(table, answer_text(signal, "p90"));
        table_add(table, answer_text(signal, "max"));
    }
}

static int show_minutes(struct daemon *daemon, const struct arguments *arguments)
{
    struct table table = {{"MINUTE", "JOB", "LIMIT", "SIGNAL", "MEDIAN", "P90", "MAX"}};

    tidegate_write_boolean(daemon_request(daemon, arguments->operands[0]), "minutes", true);
    int code = daemon_call(daemon, "history");
    if (code || daemon->prints_json)
        return code;
    EACH_JSON (minute, json_member(daemon->answer, "minutes"))
        add_minute(&table, minute);
    if (!table.cell_count)
        puts("there has been no tick in the last day");
    table_print(&table);
    return EXIT_OK;
}

static int run_history(const struct arguments *arguments)
{
    return daemon_session(arguments, arguments->options[MINUTES] ? show_minutes : show_history);
}

const struct command history_command = {
    .name = "history",
    .operands = "NAME",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Show recent readings, decisions and operators' actions.",
    .details =
        "Oldest first. The table leaves out ticks that changed nothing; --json has them all.\n"
        "With --minutes, each row sums up one signal in one minute, from about one reading a\n"
        "second. JOB is ran, idle, stopped (by stop_at), or unknown if nothing reports `used`.\n",
    .options = {DAEMON_OPTIONS, [ALL] = {"all", 'a', NULL, "show every tick"},
                [MINUTES] = {"minutes", 0, NULL, "show the last day by the minute instead"}},
    .run = run_history,
};
