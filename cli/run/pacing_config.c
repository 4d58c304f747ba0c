#include "run/pacing_config.h"

#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* No file is read: this one is refused at open, and the text then takes its place. */
#define NO_FILE "/dev/null"

enum {
    LINES_MAX = 2 * OPTIONS_MAX,
    /* In milliseconds. */
    DEFAULT_TIMEOUT = 5000,
    LONGEST_TIMEOUT = 3600000,
    QUICKEST_PROBES = 20,
    CHEAP_READS = 100,
    COSTLY_READS = 1000,
};

enum {
    SIGNAL,
    DEMAND,
};

static const struct tidegate_setting sources[] = {
    [SIGNAL] = TIDEGATE_SETTING("signal", TIDEGATE_GROUP, .members = source_settings),
    [DEMAND] = TIDEGATE_SETTING("demand", TIDEGATE_GROUP, .members = source_settings),
    {0},
};

/* Each option gets a line of its own, so that the line of a refusal names the option. */
struct draft {
    const struct arguments *arguments;
    struct text_stream text;
    struct option_name options[LINES_MAX];
    size_t line;
    int code;
};

static void begin_line(struct draft *draft, const char *key)
{
    fputc('\n', draft->text.file);
    draft->options[++draft->line] = option_name_of(key);
}

static void refuse(struct draft *draft, const char *wanted, const char *given)
{
    if (!draft->code)
        draft->code = command_misused(draft->arguments->command, "--%s must be %s, not \"%.40s\"",
                                      draft->options[draft->line].text, wanted, given);
}

static void write_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        fprintf(out, *at < ' ' || *at == '"' || *at == '\\' ? "\\x%02x" : "%c", *at);
    fputc('"', out);
}

static void write_pair(struct draft *draft, const char *pair)
{
    int length = 0;

    while (isalnum((unsigned char)pair[length]) || pair[length] == '_')
        length++;
    const char *rest = pair + length;
    if (!isalpha((unsigned char)*pair) || (*rest != '=' && strncmp(rest, "!=", 2) != 0))
        refuse(draft, "NAME=VALUE or NAME!=VALUE", pair);
    fprintf(draft->text.file, "%.*s = ", length, pair);
    write_quoted(draft->text.file, rest + (*rest == '='));
    fputc(';', draft->text.file);
}

static void write_map(struct draft *draft, const char *name)
{
    const struct arguments *arguments = draft->arguments;

    fputc('{', draft->text.file);
    for (size_t index = 0; index < arguments->repeat_count; index++)
        if (!strcmp(arguments->command->options[arguments->repeats[index].option].name, name))
            write_pair(draft, arguments->repeats[index].value);
    fputc('}', draft->text.file);
}

/* Only what is quoted comes from the user, so no value can add a key. */
static void write_option(struct draft *draft, const char *key, uint32_t type)
{
    const struct option_name name = option_name_of(key);
    const char *value = command_option_value(draft->arguments, name.text);
    FILE *out = draft->text.file;
    double number = 0;

    if (!value)
        return;
    begin_line(draft, key);
    fprintf(out, "%s = ", key);
    if (type == TIDEGATE_BOOLEAN) {
        bool is_yes = !strcmp(value, "yes") || !strcmp(value, "true");

        if (*value && !is_yes && strcmp(value, "no") != 0 && strcmp(value, "false") != 0)
            refuse(draft, "yes or no", value);
        fputs(!*value || is_yes ? "true" : "false", out);
    } else if (type == TIDEGATE_NUMBER || type == TIDEGATE_INTEGER) {
        if (real_parse(value, &number) || !isfinite(number))
            refuse(draft, "a number with no unit", value);
        fputs(real_format(number).text, out);
    } else if (type == TIDEGATE_MAP) {
        write_map(draft, name.text);
    } else if (type == TIDEGATE_LIST) {
        fputs("[\"sh\", \"-c\", ", out);
        write_quoted(out, value);
        fputc(']', out);
    } else {
        if (type == TIDEGATE_DURATION && duration_parse(value, &(int64_t){0}) == NUMBER_MALFORMED)
            refuse(draft, "a duration such as 250ms or 5s", value);
        write_quoted(out, value);
    }
    fputc(';', out);
}

/* A second query to the signal's server. */
static void write_demand(struct draft *draft, const char *query)
{
    static const enum source_key shared[] = {SOURCE_PROMETHEUS, SOURCE_TIMEOUT, SOURCE_TOKEN_FILE,
                                             SOURCE_CA_FILE};

    begin_line(draft, "demand");
    fputs("demand = { combine = \"sum\"; query = ", draft->text.file);
    write_quoted(draft->text.file, query);
    fputc(';', draft->text.file);
    for (size_t index = 0; index < sizeof shared / sizeof *shared; index++)
        write_option(draft, source_settings[shared[index]].name,
                     source_settings[shared[index]].type);
    fputs("};", draft->text.file);
}

static void write_draft(struct draft *draft, struct pacing_bounds bounds)
{
    const char *max_age = command_option_value(draft->arguments, "max-age");
    const char *demand = command_option_value(draft->arguments, "demand");
    FILE *out = draft->text.file;
    int64_t age = 0;

    fprintf(out,
            "monitors = { " PACING_MONITOR " = { enabled = true; force_min_at = 1; "
            "on_stale = \"min\"; min_limit = %" PRId64 "; max_limit = %" PRId64 ";",
            bounds.floor, bounds.ceiling);
    /* Otherwise the monitor would drop a sample that the source is told to accept. */
    if (max_age && !duration_parse(max_age, &age) && age > 0)
        fprintf(out, "stale_after = \"%s\";", duration_format(age).text);
    write_option(draft, "busy", TIDEGATE_NUMBER);
    write_option(draft, "stop_at", TIDEGATE_NUMBER);
    write_option(draft, "backlog", TIDEGATE_BOOLEAN);
    fputs("}; }; sources = { signal = {", out);
    for (const struct tidegate_setting *row = source_settings; row->name; row++)
        write_option(draft, row->name, row->type);
    fputs("};", out);
    if (demand)
        write_demand(draft, demand);
    fputs("};\n", out);
}

/* A probe sees all of a stall but the gap before it, so the gap is a fraction of `busy`. */
static int64_t default_interval(const struct source *source, double busy_ms)
{
    if (source->kind == SOURCE_PROBE)
        return (int64_t)fmin(fmax(busy_ms / 2, QUICKEST_PROBES), CHEAP_READS);
    return source->kind == SOURCE_FILE || source->kind == SOURCE_PRESSURE ? CHEAP_READS
                                                                          : COSTLY_READS;
}

static int prepare_sources(void *context, struct tidegate_prepare *prepare)
{
    struct pacing_config *config = context;
    const struct tidegate_value *const *groups = prepare->settings->items;
    const struct tidegate_value *const *keys = groups[SIGNAL]->items;
    bool is_probe = tidegate_is_written(keys[SOURCE_PROBE]);
    double scale = tidegate_is_written(keys[SOURCE_SCALE]) ? keys[SOURCE_SCALE]->number : 1;
    double highest_ms = is_probe ? fmax(config->busy, config->stop_at.value) / scale : 0;
    double timeout = fmin(fmax(DEFAULT_TIMEOUT, 2 * highest_ms), LONGEST_TIMEOUT);

    /* That an operator reads politely is no proof that each read is measured anew. */
    if (!tidegate_is_written(keys[SOURCE_FRESH]))
        prepare->derive_integer(prepare, keys[SOURCE_FRESH],
                                is_probe || tidegate_is_written(keys[SOURCE_PRESSURE]));
    int result = source_prepare(prepare, groups[SIGNAL], (int64_t)timeout, true, &config->source);
    if (!result && tidegate_is_written(groups[DEMAND]))
        result = source_prepare(prepare, groups[DEMAND], (int64_t)timeout, false, &config->demand);
    if (result)
        return result;
    if (tidegate_is_written(keys[SOURCE_TIMEOUT]) && (double)config->source.timeout_ms < highest_ms)
        return prepare->refuse(prepare, keys[SOURCE_TIMEOUT],
                               "is under --busy or --stop-at, which no probe could then reach");
    config->interval_ms = tidegate_is_written(keys[SOURCE_INTERVAL])
                              ? keys[SOURCE_INTERVAL]->integer
                              : default_interval(&config->source, config->busy / scale);
    return TIDEGATE_OK;
}

/* The message is "FILE:LINE: GROUP.KEY: why", or has no key. */
static int report_refusal(const struct draft *draft, struct tidegate_error *error)
{
    static const char file[] = NO_FILE ":";
    static const char signal[] = "sources.signal.";
    char *why = NULL;

    name_options_in(error);
    if (strncmp(error->message, file, strlen(file)) != 0)
        return command_fail(EXIT_REFUSED, "%s", error->message);
    size_t line = strtoul(error->message + strlen(file), &why, 10);
    why += strspn(why, ": ");
    if (line < 2 || line > draft->line)
        return command_fail(EXIT_REFUSED, "%s", why);

    struct option_name option = draft->options[line];
    size_t length = strcspn(why, " ");
    if (length && why[length - 1] == ':') {
        why[length - 1] = '\0';
        /* A key that was not given has its group's line. */
        if (!strncmp(why, signal, strlen(signal)))
            option = option_name_of(why + strlen(signal));
        option.text[strcspn(option.text, ".[")] = '\0';
        why += length + 1;
    }
    return command_misused(draft->arguments->command, "--%s: %s", option.text, why);
}

static struct tidegate_reading level_given(const struct arguments *arguments, const char *name)
{
    const char *text = command_option_value(arguments, name);
    struct tidegate_reading level = {0};

    level.known = text && !real_parse(text, &level.value);
    return level;
}

int pacing_config_open(struct pacing_config *config, const struct arguments *arguments,
                       struct pacing_bounds bounds)
{
    static const struct tidegate_host_group group = {sizeof group, "sources", sources,
                                                     prepare_sources};
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = NO_FILE,
        .host_group = &group,
        .context = config,
        .ignore_state_dir = true,
    };
    struct draft draft = {.arguments = arguments, .line = 1};
    struct tidegate_error error;

    config->busy = level_given(arguments, "busy").value;
    config->stop_at = level_given(arguments, "stop-at");
    config->library = tidegate_open(&options, &error);
    if (!config->library)
        return command_fail(EXIT_REFUSED, "%s", error.message);
    if (!text_stream_open(&draft.text))
        return command_fail(EXIT_REFUSED, "out of memory");
    write_draft(&draft, bounds);

    char *text = text_stream_finish(&draft.text);
    if (!text)
        return command_fail(EXIT_REFUSED, "out of memory");
    if (!draft.code && tidegate_reload_bytes(config->library, text, strlen(text), &error))
        draft.code = report_refusal(&draft, &error);
    free(text);
    return draft.code;
}
