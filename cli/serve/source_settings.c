/* A source's keys, and which of them go together. */
#include "serve/source_settings.h"

#include "io/fetch.h"
#include "serve/command_line.h"
#include "serve/exposition.h"

#include <string.h>
#include <strings.h>

static const char *const stall_choices[] = {"some", "full", NULL};
static const char *const combine_choices[] = {
    [COMBINE_NONE] = "none", [COMBINE_SUM] = "sum", [COMBINE_MAX] = "max", NULL};

const struct tidegate_setting source_settings[] = {
    [SOURCE_PRESSURE] =
        TIDEGATE_SETTING("pressure", TIDEGATE_TEXT,
                         .help = "\"io\", \"cpu\", \"memory\", or the path of a "
                                 "pressure file. Reads the percent of time stalled."),
    [SOURCE_FILE] = TIDEGATE_SETTING("file", TIDEGATE_TEXT, .help = "A file that holds a number."),
    [SOURCE_COMMAND] = TIDEGATE_SETTING("command", TIDEGATE_LIST, .members = &text_element,
                                        .help = "A program and its arguments. It prints a number."),
    [SOURCE_PROBE] = TIDEGATE_SETTING("probe", TIDEGATE_TEXT,
                                      .help = "A URL. Reads the milliseconds that a GET takes."),
    [SOURCE_PROMETHEUS] = TIDEGATE_SETTING(
        "prometheus", TIDEGATE_TEXT,
        .help = "The URL of a page of Prometheus metrics, or with `query` a server's base URL."),
    [SOURCE_TIMEOUT] =
        TIDEGATE_SETTING("timeout", TIDEGATE_DURATION, .above = "0s", .at_most = "1h",
                         .help = "For one read. Default: the interval."),
    [SOURCE_SCALE] = TIDEGATE_SETTING("scale", TIDEGATE_NUMBER, .above = "0",
                                      .help = "Multiplies the reading. Default: 1."),
    [SOURCE_RATE] = TIDEGATE_SETTING(
        "rate", TIDEGATE_BOOLEAN,
        .help = "Reads a counter's growth per second. For `file`, `command` and `prometheus`."),
    [SOURCE_STALL] =
        TIDEGATE_SETTING("stall", TIDEGATE_CHOICE, .choices = stall_choices,
                         .help = "Which line of a `pressure` file. Default: \"some\"."),
    [SOURCE_MAX_AGE] = TIDEGATE_SETTING("max_age", TIDEGATE_DURATION,
                                        .help = "A `file` not written for this long is missing; "
                                                "\"0s\" turns that off. Default: \"5m\"."),
    [SOURCE_QUERY] = TIDEGATE_SETTING(
        "query", TIDEGATE_TEXT,
        .help = "PromQL for a `prometheus` server. It must give a vector or a scalar."),
    [SOURCE_METRIC] = TIDEGATE_SETTING(
        "metric", TIDEGATE_TEXT,
        .help = "The metric's bare name, or \"new|old\" for the first that the page has. "
                "`prometheus` needs this or `query`, and the next four keys need `prometheus`."),
    [SOURCE_LABELS] =
        TIDEGATE_SETTING("labels", TIDEGATE_MAP, .members = &text_element,
                         .help = "Only series with these labels. \"\" is an absent label, and "
                                 "\"!=a|b\" is any value but a or b."),
    [SOURCE_COMBINE] =
        TIDEGATE_SETTING("combine", TIDEGATE_CHOICE, .choices = combine_choices,
                         .help = "What to do when several series match. Counters take only "
                                 "\"sum\". Default: \"none\", which fails."),
    [SOURCE_PER] = TIDEGATE_SETTING(
        "per", TIDEGATE_TEXT,
        .help = "Divides the metric's growth by this one's. A _sum per its _count is a mean."),
    [SOURCE_IDLE] = TIDEGATE_SETTING("idle", TIDEGATE_NUMBER, .at_least = "0",
                                     .help = "The reading, not scaled, when `per` has not grown or "
                                             "a `query` gives NaN. Default: missing."),
    [SOURCE_INTERVAL] =
        TIDEGATE_SETTING("interval", TIDEGATE_DURATION, .at_least = "10ms", .at_most = "1h",
                         .help = "The least time between reads, in which ticks repeat the last. "
                                 "Default: each tick reads."),
    [SOURCE_FRESH] = TIDEGATE_SETTING(
        "fresh", TIDEGATE_BOOLEAN,
        .help = "Each read measures anew, so its age is known. Default: true for "
                "`pressure`, for `probe` and with `interval`, but never for a `query`. Written as "
                "true, it also says that a counter is never cached."),
    [SOURCE_TIMESTAMPS] = TIDEGATE_SETTING(
        "timestamps", TIDEGATE_BOOLEAN,
        .help = "A series' timestamp, or when a `file` was written, gives the sample's age. "
                "Default: true for a `metric`, and for a signal's `file` unless `max_age` is "
                "\"0s\"."),
    [SOURCE_TOKEN_FILE] = TIDEGATE_SETTING(
        "token_file", TIDEGATE_TEXT,
        .help = "Holds a bearer token for `probe` or `prometheus`. It is read for each request."),
    [SOURCE_CA_FILE] = TIDEGATE_SETTING("ca_file", TIDEGATE_TEXT,
                                        .help = "The certificates, in PEM, that an https:// URL "
                                                "must be signed by. Default: the system's."),
    {0},
};

enum {
    DEFAULT_MAX_AGE_MS = 300000
};

#define KIND(kind) (1U << (kind))

/* The kinds of source that take each key; 0 for all. */
static const unsigned taken_by[] = {
    [SOURCE_RATE] = KIND(SOURCE_FILE) | KIND(SOURCE_COMMAND) | KIND(SOURCE_PROMETHEUS),
    [SOURCE_STALL] = KIND(SOURCE_PRESSURE),
    [SOURCE_MAX_AGE] = KIND(SOURCE_FILE),
    [SOURCE_QUERY] = KIND(SOURCE_PROMETHEUS),
    [SOURCE_METRIC] = KIND(SOURCE_PROMETHEUS),
    [SOURCE_LABELS] = KIND(SOURCE_PROMETHEUS),
    [SOURCE_COMBINE] = KIND(SOURCE_PROMETHEUS),
    [SOURCE_PER] = KIND(SOURCE_PROMETHEUS),
    [SOURCE_IDLE] = KIND(SOURCE_PROMETHEUS),
    [SOURCE_TIMESTAMPS] = KIND(SOURCE_FILE) | KIND(SOURCE_PROMETHEUS),
    [SOURCE_TOKEN_FILE] = KIND(SOURCE_PROBE) | KIND(SOURCE_PROMETHEUS),
    [SOURCE_CA_FILE] = KIND(SOURCE_PROBE) | KIND(SOURCE_PROMETHEUS),
};

static int check_query(struct tidegate_prepare *prepare, const struct tidegate_value *const *keys)
{
    const char *query = keys[SOURCE_QUERY]->text;
    const struct tidegate_value *of_pages[] = {keys[SOURCE_METRIC], keys[SOURCE_LABELS],
                                               keys[SOURCE_PER]};
    const struct tidegate_value *of_ages[] = {keys[SOURCE_FRESH], keys[SOURCE_TIMESTAMPS]};

    if (!query[strspn(query, " \t\r\n")])
        return prepare->refuse(prepare, keys[SOURCE_QUERY], "is empty");
    for (size_t index = 0; index < sizeof of_pages / sizeof *of_pages; index++)
        if (tidegate_is_written(of_pages[index]))
            return prepare->refuse(prepare, of_pages[index],
                                   "cannot go with query; say it in PromQL");
    if (keys[SOURCE_RATE]->integer)
        return prepare->refuse(prepare, keys[SOURCE_RATE],
                               "cannot go with query; use rate() in PromQL");
    for (size_t index = 0; index < sizeof of_ages / sizeof *of_ages; index++)
        if (of_ages[index]->integer)
            return prepare->refuse(
                prepare, of_ages[index],
                "cannot go with query, whose result does not say how old its samples are");
    return TIDEGATE_OK;
}

static int check_metric(struct tidegate_prepare *prepare, const struct tidegate_value *const *keys)
{
    const struct tidegate_value *names[] = {keys[SOURCE_METRIC], keys[SOURCE_PER]};

    if (!keys[SOURCE_METRIC]->text)
        return prepare->refuse(prepare, keys[SOURCE_METRIC],
                               "is required with prometheus, unless there is a query");
    for (size_t index = 0; index < 2; index++)
        if (names[index]->text && !exposition_are_names(names[index]->text))
            return prepare->refuse(prepare, names[index],
                                   "must be a metric's bare name; labels go in `labels`");
    if (keys[SOURCE_PER]->text && tidegate_is_written(keys[SOURCE_RATE]))
        return prepare->refuse(prepare, keys[SOURCE_RATE], "cannot go with per");
    if (!keys[SOURCE_PER]->text && tidegate_is_written(keys[SOURCE_IDLE]))
        return prepare->refuse(prepare, keys[SOURCE_IDLE], "applies only with per or query");
    if (keys[SOURCE_COMBINE]->integer == COMBINE_MAX &&
        (keys[SOURCE_PER]->text || keys[SOURCE_RATE]->integer))
        return prepare->refuse(prepare, keys[SOURCE_COMBINE],
                               "must be \"sum\" for counters: the largest need not grow fastest");
    return TIDEGATE_OK;
}

static int check_request(struct tidegate_prepare *prepare, const struct source *source)
{
    const struct tidegate_value *const *keys = source->keys;
    const struct tidegate_value *url = keys[source->kind];

    if (!fetch_url_is_valid(url->text))
        return prepare->refuse(prepare, url, "must be an http:// or https:// URL");
    for (enum source_key key = SOURCE_TOKEN_FILE; key <= SOURCE_CA_FILE; key++)
        if (keys[key]->text && !*keys[key]->text)
            return prepare->refuse(prepare, keys[key], "is empty");
    if (keys[SOURCE_CA_FILE]->text && strncasecmp(url->text, "https:", strlen("https:")) != 0)
        return prepare->refuse(prepare, keys[SOURCE_CA_FILE], "needs an https:// URL");
    if (source->kind != SOURCE_PROMETHEUS)
        return TIDEGATE_OK;
    return keys[SOURCE_QUERY]->text ? check_query(prepare, keys) : check_metric(prepare, keys);
}

static int check_kind(struct tidegate_prepare *prepare, const struct source *source)
{
    const struct tidegate_value *key = source->keys[source->kind];

    if (source->kind == SOURCE_COMMAND)
        return command_line_check(prepare, key);
    if (source->kind == SOURCE_FILE)
        return *key->text ? TIDEGATE_OK : prepare->refuse(prepare, key, "is empty");
    if (source->kind == SOURCE_PRESSURE) {
        if (strchr(key->text, '/') || !strcmp(key->text, "io") || !strcmp(key->text, "cpu") ||
            !strcmp(key->text, "memory"))
            return TIDEGATE_OK;
        return prepare->refuse(prepare, key, "must be \"io\", \"cpu\", \"memory\" or a path");
    }
    return check_request(prepare, source);
}

static void derive_defaults(struct tidegate_prepare *prepare, const struct source *source,
                            int64_t interval_ms, bool is_signal)
{
    const struct tidegate_value *const *keys = source->keys;
    bool is_file = source->kind == SOURCE_FILE;
    bool is_query = keys[SOURCE_QUERY]->text;

    if (keys[SOURCE_TIMEOUT]->origin == TIDEGATE_UNSET)
        prepare->derive_integer(prepare, keys[SOURCE_TIMEOUT], interval_ms);
    if (keys[SOURCE_SCALE]->origin == TIDEGATE_UNSET)
        prepare->derive_number(prepare, keys[SOURCE_SCALE], 1);
    if (keys[SOURCE_FRESH]->origin == TIDEGATE_UNSET)
        prepare->derive_integer(prepare, keys[SOURCE_FRESH],
                                source->kind == SOURCE_PRESSURE || source->kind == SOURCE_PROBE ||
                                    (tidegate_is_written(keys[SOURCE_INTERVAL]) && !is_query));
    if (is_file && keys[SOURCE_MAX_AGE]->origin == TIDEGATE_UNSET)
        prepare->derive_integer(prepare, keys[SOURCE_MAX_AGE], DEFAULT_MAX_AGE_MS);
    /* A job that has ended stops writing its `used`, and that is not a sample that is late. */
    if ((is_file || source->kind == SOURCE_PROMETHEUS) &&
        keys[SOURCE_TIMESTAMPS]->origin == TIDEGATE_UNSET)
        prepare->derive_integer(prepare, keys[SOURCE_TIMESTAMPS],
                                is_file ? is_signal && keys[SOURCE_MAX_AGE]->integer : !is_query);
}

int source_prepare(struct tidegate_prepare *prepare, const struct tidegate_value *settings,
                   int64_t interval_ms, bool is_signal, struct source *source)
{
    const struct tidegate_value *const *keys = settings->items;
    int kinds = 0;

    *source = (struct source){.keys = keys};
    for (enum source_key kind = 0; kind < SOURCE_KIND_COUNT; kind++) {
        if (tidegate_is_written(keys[kind])) {
            source->kind = kind;
            kinds++;
        }
    }
    if (kinds != 1)
        return prepare->refuse(
            prepare, settings,
            "needs exactly one of pressure, file, command, probe and prometheus");
    for (size_t key = 0; key < sizeof taken_by / sizeof *taken_by; key++)
        if (tidegate_is_written(keys[key]) && taken_by[key] &&
            !(taken_by[key] & KIND(source->kind)))
            return prepare->refuse(prepare, keys[key], "does not apply to a %s source",
                                   keys[source->kind]->name);
    derive_defaults(prepare, source, interval_ms, is_signal);
    source->timeout_ms = keys[SOURCE_TIMEOUT]->integer;
    return check_kind(prepare, source);
}
