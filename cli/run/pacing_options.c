#include "run/pacing_options.h"

#include "run/byte_size.h"
#include "serve/source_settings.h"
#include "util/error.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    FLOORS_PER_CEILING = 100,
    HIGHEST_BYTE_FLOOR = 100 << 10,
};

static const double least_percent = 0.1;

/* A key that is not here is an option too, with the help of its setting. */
static const struct command_option reworded[] = {
    {"pressure", 0, "RESOURCE", "source: % of time stalled on io, cpu, memory or a pressure file"},
    {"file", 0, "FILE", "source: a file that holds a number"},
    {"command", 0, "COMMAND", "source: a command for sh -c, which prints a number"},
    {"probe", 0, "URL", "source: the milliseconds that a GET takes"},
    {"prometheus", 0, "URL", "source: a page of metrics, or a server to query"},
    {"timeout", 0, "DURATION", "for one read (default: 5s)"},
    {"scale", 0, "NUMBER", "multiply each reading by this"},
    {"rate", 0, NULL, "read a counter's growth per second"},
    {"stall", 0, "some|full", "which line of a pressure file (default: some)"},
    {"max-age", 0, "DURATION", "a file that is older gives no reading (default: 5m)"},
    {"metric", 0, "NAME", "the metric to take from a page"},
    {"labels", 0, "NAME=VALUE", "only series with this label; repeatable", .repeats = true},
    {"combine", 0, "sum|max", "what to do when several series match"},
    {"per", 0, "NAME", "divide the metric's growth by this one's, for a mean"},
    {"idle", 0, "NUMBER", "the reading while the service has no requests"},
    {"query", 0, "PROMQL", "a query for the Prometheus server"},
    {"interval", 0, "DURATION", "between reads (default: 100ms or less; 1s for a command or page)"},
    {"fresh", 0, NULL, "each read measures anew, and is never a cached copy"},
    {"timestamps", 0, "yes|no", "take a sample's age from its timestamp (default: yes)"},
    {"token-file", 0, "FILE", "the bearer token for the source, or for --url"},
    {"ca-file", 0, "FILE", "the certificates that an https:// source must be signed by"},
    {0},
};

static const struct command_option monitor_options[] = {
    {"busy", 0, "NUMBER", "the level that the reading should stay under; a source needs it"},
    {"stop-at", 0, "NUMBER", "a reading at or above this stops the work"},
    {"backlog", 0, NULL, "the reading accumulates, as a replica's lag does"},
    {"demand", 0, "PROMQL", "a query for the request rate, which tells idle from stuck"},
    {"cgroup", 0, "PATH", "the service's cgroup, to keep within its CPU quota"},
    {0},
};

static const struct command_option bound_options[][3] = {
    [PACING_TIME] = {{"min", 0, "PERCENT", "the least share of the time to run (default: 1)"},
                     {"max", 0, "PERCENT", "the most (default: 100)"}},
    [PACING_BYTES] = {{"min", 0, "RATE", "the floor (default: 100K, or 1% of --max if lower)"},
                      {"max", 0, "RATE", "the ceiling in bytes a second, such as 50M"}},
};

static const struct command_option daemon_options[] = {
    {"monitor", 'm', "NAME", "in place of a source, share this monitor of a daemon"},
    {"config", 'c', "FILE", "the daemon's configuration file"},
    {"socket", 's', "PATH", "or its socket (default: $TIDEGATE_SOCKET)"},
    {"url", 0, "URL", "or its TCP address, with --token-file"},
    {"client", 0, "NAME", "this job's name in the daemon's status"},
    {0},
};

static const struct command_option other_options[] = {
    {"quiet", 'q', NULL, "show no progress line"},
    {0},
};

struct option_name option_name_of(const char *key)
{
    struct option_name name;

    snprintf(name.text, sizeof name.text, "%s", key);
    for (char *at = name.text; (at = strchr(at, '_'));)
        *at = '-';
    return name;
}

void name_options_in(struct tidegate_error *error)
{
    static const char words[] = "the key ";

    for (char *at = error->message; (at = strstr(at, words));) {
        memmove(at + 2, at + strlen(words), strlen(at + strlen(words)) + 1);
        for (at[0] = at[1] = '-'; *at && strchr("abcdefghijklmnopqrstuvwxyz_-", *at); at++)
            if (*at == '_')
                *at = '-';
    }
}

static struct command_option option_for(const struct tidegate_setting *setting, const char *name)
{
    for (const struct command_option *option = reworded; option->name; option++)
        if (!strcmp(option->name, name))
            return *option;
    return (struct command_option){name, 0, setting->type == TIDEGATE_BOOLEAN ? NULL : "VALUE",
                                   setting->help, .repeats = setting->type == TIDEGATE_MAP};
}

static const struct command_option *list_options(enum pacing_unit unit)
{
    static struct command_option options[OPTIONS_MAX];
    static struct option_name names[OPTIONS_MAX];
    const struct command_option *const lists[] = {monitor_options, bound_options[unit],
                                                  daemon_options, other_options, NULL};
    size_t count = 0;

    for (; source_settings[count].name; count++) {
        names[count] = option_name_of(source_settings[count].name);
        options[count] = option_for(&source_settings[count], names[count].text);
    }
    for (const struct command_option *const *list = lists; *list; list++) {
        for (const struct command_option *option = *list; option->name; option++) {
            assert(count < OPTIONS_MAX - 1);
            options[count++] = *option;
        }
    }
    return options;
}

const struct command_option *pacing_time_options(void)
{
    return list_options(PACING_TIME);
}

const struct command_option *pacing_byte_options(void)
{
    return list_options(PACING_BYTES);
}

static bool percent_parse(const char *text, int64_t *time_a_second)
{
    size_t length = strcspn(text, "%");
    struct number_text digits;
    double percent = 0;

    snprintf(digits.text, sizeof digits.text, "%.*s", (int)length, text);
    if (length >= sizeof digits.text || strlen(text) > length + 1 ||
        real_parse(digits.text, &percent) || !(percent >= least_percent && percent <= 100))
        return false;
    *time_a_second = llround(percent / 100 * PACING_FULL_TIME);
    return true;
}

static int read_bound(const struct arguments *arguments, enum pacing_unit unit, const char *name,
                      int64_t *bound)
{
    const char *text = command_option_value(arguments, name);

    if (!text || (unit == PACING_TIME ? percent_parse : byte_rate_parse)(text, bound))
        return EXIT_OK;
    return command_misused(arguments->command, "--%s must be %s, not \"%.40s\"", name,
                           unit == PACING_TIME
                               ? "a percentage from 0.1 to 100"
                               : "bytes a second from 1 to 1T, such as 2000000, 500K or 50M",
                           text);
}

static int read_bounds(const struct arguments *arguments, enum pacing_unit unit,
                       struct pacing_bounds *bounds)
{
    bounds->ceiling = unit == PACING_TIME ? PACING_FULL_TIME : BYTE_RATE_MAX;
    int code = read_bound(arguments, unit, "max", &bounds->ceiling);

    bounds->floor = unit == PACING_TIME
                        ? MIN(PACING_FULL_TIME / FLOORS_PER_CEILING, bounds->ceiling)
                        : MAX(MIN(bounds->ceiling / FLOORS_PER_CEILING, HIGHEST_BYTE_FLOOR), 1);
    code = code ? code : read_bound(arguments, unit, "min", &bounds->floor);
    if (!code && bounds->floor > bounds->ceiling)
        return command_misused(arguments->command, "--min is above --max");
    return code;
}

static int refuse_with_monitor(const struct arguments *arguments, const char *name)
{
    if (!command_option_value(arguments, name))
        return EXIT_OK;
    return command_misused(arguments->command,
                           "--%s cannot go with --monitor, whose daemon does the pacing", name);
}

static int check_following(const struct arguments *arguments)
{
    int code = refuse_with_monitor(arguments, "min");

    for (int key = 0; !code && source_settings[key].name; key++)
        if (key != SOURCE_TOKEN_FILE)
            code = refuse_with_monitor(arguments, option_name_of(source_settings[key].name).text);
    for (const struct command_option *option = monitor_options; !code && option->name; option++)
        code = refuse_with_monitor(arguments, option->name);
    return code;
}

static int check_source(const struct arguments *arguments)
{
    struct tidegate_error kinds = {0};
    int given = 0;

    for (const struct command_option *option = daemon_options; option->name; option++)
        if (command_option_value(arguments, option->name))
            return command_misused(arguments->command, "--%s goes with --monitor", option->name);
    for (int kind = SOURCE_KIND_COUNT - 1; kind >= 0; kind--) {
        error_prefix(&kinds, "%s--%s", kind ? ", " : "", source_settings[kind].name);
        given += command_option_value(arguments, source_settings[kind].name) != NULL;
    }
    if (given != 1)
        return command_misused(arguments->command, "give %s source: %s; or --monitor",
                               given ? "only one" : "a", kinds.message);
    if (!command_option_value(arguments, "busy"))
        return command_misused(arguments->command,
                               "--busy is required: the level that the reading should stay under");
    if (command_option_value(arguments, "demand") && !command_option_value(arguments, "query"))
        return command_misused(arguments->command, "--demand goes with --query");
    return EXIT_OK;
}

int pacing_options_check(const struct arguments *arguments, enum pacing_unit unit,
                         struct pacing_bounds *bounds)
{
    int code = command_option_value(arguments, "monitor") ? check_following(arguments)
                                                          : check_source(arguments);

    return code ? code : read_bounds(arguments, unit, bounds);
}
