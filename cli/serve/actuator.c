#include "serve/actuator.h"

#include "io/process.h"
#include "serve/command_line.h"
#include "serve/control_file.h"
#include "util/error.h"
#include "util/text.h"
#include "util/value_tree.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_KEY,
    TEMPLATE,
    COMMAND,
    ON_PAUSE,
    TIMEOUT,
    REPEAT,
};

enum {
    PASS_ZERO,
    PASS_FLOOR,
    PASS_NOTHING,
};

static const char *const pause_choices[] = {"zero", "floor", "nothing", NULL};

static const struct tidegate_setting actuator_settings[] = {
    [FILE_KEY] = TIDEGATE_SETTING("file", TIDEGATE_TEXT, .help = "A file to write one line to."),
    [TEMPLATE] =
        TIDEGATE_SETTING("template", TIDEGATE_TEXT, .help = "That line. Default: \"{limit}\"."),
    [COMMAND] = TIDEGATE_SETTING("command", TIDEGATE_LIST, .members = &text_element,
                                 .help = "Or a program and its arguments, each a template."),
    [ON_PAUSE] = TIDEGATE_SETTING("on_pause", TIDEGATE_CHOICE, .choices = pause_choices,
                                  .help = "What {limit} gives in a pause, and required with it. "
                                          "With \"nothing\" the actuator does not run."),
    [TIMEOUT] = TIDEGATE_SETTING("timeout", TIDEGATE_DURATION, .preset = "10s", .above = "0s",
                                 .at_most = "1h", .help = "For one attempt."),
    [REPEAT] = TIDEGATE_SETTING("repeat", TIDEGATE_DURATION, .preset = "1m", .at_most = "24h",
                                .help = "An unchanged limit is applied again this often, in case "
                                        "the job restarted. 0s turns it off."),
    {0},
};

const struct tidegate_setting actuator_element =
    TIDEGATE_SETTING("actuator", TIDEGATE_GROUP, .members = actuator_settings);

static const char limit_mark[] = "{limit}";
static const char paused_mark[] = "{paused?";

/* Returns the colon of the {paused?THIS:THAT} at `at`, or NULL if there is none. */
static const char *choice_at(const char *at)
{
    if (strncmp(at, paused_mark, strlen(paused_mark)) != 0)
        return NULL;
    const char *colon = at + 1 + strcspn(at + 1, ":{}");
    return *colon == ':' && colon[strcspn(colon, "{}")] == '}' ? colon : NULL;
}

/* The caller frees it. NULL means no memory. */
static char *render(const char *template, struct order order, const char *ending)
{
    struct text_stream stream;

    if (!text_stream_open(&stream))
        return NULL;
    for (const char *at = template; *at;) {
        const char *colon = choice_at(at);

        if (colon) {
            const char *chosen = order.paused ? at + strlen(paused_mark) : colon + 1;
            fwrite(chosen, 1, strcspn(chosen, order.paused ? ":" : "}"), stream.file);
            at = strchr(colon, '}') + 1;
        } else if (!strncmp(at, limit_mark, strlen(limit_mark))) {
            fprintf(stream.file, "%" PRId64, order.limit);
            at += strlen(limit_mark);
        } else {
            fputc(*at++, stream.file);
        }
    }
    fputs(ending, stream.file);
    return text_stream_finish(&stream);
}

const char *actuator_file_template(const struct actuator *actuator)
{
    if (!actuator->keys[FILE_KEY]->text)
        return NULL;
    return actuator->keys[TEMPLATE]->text ? actuator->keys[TEMPLATE]->text : limit_mark;
}

static int check_templates(struct tidegate_prepare *prepare, const struct tidegate_value *settings,
                           struct actuator *actuator)
{
    const struct tidegate_value *words = actuator->keys[COMMAND];
    const struct tidegate_value *on_pause = actuator->keys[ON_PAUSE];
    bool shows_limit = false;

    for (size_t index = 0; index < (words->count ? words->count : 1); index++) {
        const char *template =
            words->count ? words->items[index]->text : actuator_file_template(actuator);

        shows_limit |= strstr(template, limit_mark) != NULL;
        for (const char *at = template; (at = strstr(at, "{paused")); at++) {
            if (!choice_at(at))
                return prepare->refuse(prepare, settings, "write a choice as {paused?THIS:THAT}");
            actuator->shows_paused = true;
        }
    }
    if (!shows_limit && !actuator->shows_paused)
        return prepare->refuse(prepare, settings, "passes nothing: use {limit} or {paused?A:B}");
    if (shows_limit && !on_pause->text)
        return prepare->refuse(prepare, on_pause,
                               "is required, since 0 is unlimited to some jobs and an error to "
                               "others: \"zero\", \"floor\" (min_limit) or \"nothing\"");
    if (!shows_limit && on_pause->text)
        return prepare->refuse(prepare, on_pause, "applies only with {limit}");
    if (actuator->shows_paused && on_pause->integer == PASS_NOTHING)
        return prepare->refuse(prepare, on_pause, "cannot be \"nothing\" with {paused?A:B}");
    return TIDEGATE_OK;
}

void actuator_bind(struct actuator *actuator, const struct tidegate_value *settings)
{
    const struct tidegate_value *const *keys = settings->items;

    actuator->keys = keys;
    actuator->target = keys[COMMAND]->count ? keys[COMMAND]->items[0]->text : keys[FILE_KEY]->text;
    actuator->on_pause = keys[ON_PAUSE]->text;
    actuator->timeout_ms = keys[TIMEOUT]->integer;
    actuator->repeat_ms = keys[REPEAT]->integer;
}

int actuator_prepare(struct tidegate_prepare *prepare, const struct tidegate_value *settings,
                     struct actuator *actuator)
{
    const struct tidegate_value *const *keys = settings->items;
    bool runs_command = tidegate_is_written(keys[COMMAND]);

    if (runs_command == (keys[FILE_KEY]->text != NULL))
        return prepare->refuse(prepare, settings, "needs exactly one of file and command");
    if (runs_command && keys[TEMPLATE]->text)
        return prepare->refuse(prepare, keys[TEMPLATE], "applies only to a file");
    if (!runs_command && !*keys[FILE_KEY]->text)
        return prepare->refuse(prepare, keys[FILE_KEY], "is empty");
    if (runs_command && command_line_check(prepare, keys[COMMAND]))
        return TIDEGATE_BAD_CONFIG;
    actuator_bind(actuator, settings);
    return check_templates(prepare, settings, actuator);
}

bool actuator_is_like(const struct actuator *first, const struct actuator *second)
{
    return value_trees_are_same(first->keys[FILE_KEY], second->keys[FILE_KEY]) &&
           value_trees_are_same(first->keys[COMMAND], second->keys[COMMAND]);
}

bool actuator_halts(const struct actuator *actuator, struct order order)
{
    return order.paused || (actuator->on_pause && !order.limit);
}

bool actuator_order(const struct actuator *actuator, int64_t limit, int64_t min_limit,
                    struct order *order)
{
    int64_t on_pause = actuator->keys[ON_PAUSE]->integer;

    *order = (struct order){.paused = actuator->shows_paused && !limit};
    if (actuator->on_pause)
        order->limit = !limit && on_pause == PASS_FLOOR ? min_limit : limit;
    return limit || on_pause != PASS_NOTHING;
}

static bool run_command(const struct actuator *actuator, struct order order,
                        const atomic_bool *cancelled, struct tidegate_error *error)
{
    const struct tidegate_value *words = actuator->keys[COMMAND];
    char *argv[COMMAND_WORDS_MAX + 1] = {0};
    bool rendered = true;

    for (size_t index = 0; index < words->count; index++) {
        argv[index] = render(words->items[index]->text, order, "");
        rendered &= argv[index] != NULL;
    }
    bool succeeded = rendered ? process_run(argv, actuator->timeout_ms, cancelled, NULL, error)
                              : error_false(error, "out of memory");
    for (size_t index = 0; index < words->count; index++)
        free(argv[index]);
    return succeeded;
}

bool actuator_apply(const struct actuator *actuator, struct order order,
                    const atomic_bool *cancelled, struct tidegate_error *error)
{
    if (actuator->keys[COMMAND]->count)
        return run_command(actuator, order, cancelled, error);

    const char *template = actuator_file_template(actuator);
    char *line = render(template, order, template[strlen(template) - 1] == '\n' ? "" : "\n");
    bool written = line ? control_file_write(actuator->target, line, error)
                        : error_false(error, "out of memory");
    free(line);
    return written;
}
