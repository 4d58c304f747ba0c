#include "config/scalar.h"

#include "util/caps.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define refuse(error, ...) error_set((error), TIDEGATE_BAD_CONFIG, __VA_ARGS__)

enum {
    NUMBER_LETTERS_MAX = 80
};

static const struct {
    enum node_kind written_as;
    const char *wanted;
} types[] = {
    [TIDEGATE_BOOLEAN] = {NODE_BOOLEAN, "true or false"},
    [TIDEGATE_INTEGER] = {NODE_BARE, "a whole number"},
    [TIDEGATE_NUMBER] = {NODE_BARE, "a number"},
    [TIDEGATE_DURATION] = {NODE_TEXT, "a duration in quotes, with a unit (\"250ms\", \"30s\", "
                                      "\"5m\", \"24h\")"},
    [TIDEGATE_INTEGER_OR_DURATION] = {NODE_BARE, "a whole number, or a duration in quotes"},
    [TIDEGATE_TEXT] = {NODE_TEXT, "text in double quotes"},
    [TIDEGATE_CHOICE] = {NODE_TEXT, "text in double quotes"},
    [TIDEGATE_GROUP] = {NODE_GROUP, "a group, { ... }"},
    [TIDEGATE_MAP] = {NODE_GROUP, "a group, { ... }"},
    [TIDEGATE_LIST] = {NODE_LIST, "a list, ( ... )"},
};

int scalar_refuse_type(const struct tidegate_setting *setting, const struct node *node,
                       struct tidegate_error *error)
{
    const char *wanted = types[setting->type].wanted;

    if (node->kind == NODE_GROUP || node->kind == NODE_LIST)
        return refuse(error, "must be %s, not a %s", wanted,
                      node->kind == NODE_GROUP ? "group" : "list");
    const char *quote = node->kind == NODE_TEXT ? "\"" : "";
    return refuse(error, "must be %s, not %s%.80s%s", wanted, quote, node->text, quote);
}

/* Turns libconfig's spellings of an integer, 5L and 0x1F, into plain decimal. */
static enum number_fault plain_decimal(const char *typed, char *decimal)
{
    size_t length = strlen(typed);

    if (length > NUMBER_LETTERS_MAX)
        return NUMBER_OUT_OF_RANGE;
    for (int suffix = 0; suffix < 2 && length && typed[length - 1] == 'L'; suffix++)
        length--;
    snprintf(decimal, NUMBER_LETTERS_MAX + 1, "%.*s", (int)length, typed);
    if (strncasecmp(decimal, "0x", 2) != 0)
        return NUMBER_OK;

    char *end = NULL;
    errno = 0;
    unsigned long long value = strtoull(decimal, &end, 16);
    if (*end)
        return NUMBER_MALFORMED;
    if (errno)
        return NUMBER_OUT_OF_RANGE;
    snprintf(decimal, NUMBER_LETTERS_MAX + 1, "%llu", value);
    return NUMBER_OK;
}

static enum number_fault read_number(uint32_t type, const char *typed, struct tidegate_value *value)
{
    char decimal[NUMBER_LETTERS_MAX + 1];
    enum number_fault fault = plain_decimal(typed, decimal);

    if (fault)
        return fault;
    fault = integer_parse(decimal, &value->integer);
    value->number = (double)value->integer;
    if (type == TIDEGATE_INTEGER)
        return fault;
    if (fault)
        return real_parse(decimal, &value->number);
    bool exact = value->number < 0x1p63 && (int64_t)value->number == value->integer;
    return exact ? NUMBER_OK : NUMBER_OUT_OF_RANGE;
}

static bool has_leading_zero(const char *typed)
{
    typed += *typed == '-' || *typed == '+';
    return typed[0] == '0' && typed[1] >= '0' && typed[1] <= '9';
}

static int read_quantity(const struct tidegate_setting *setting, const struct node *node,
                         struct tidegate_value *value, struct tidegate_error *error)
{
    bool duration = setting->type == TIDEGATE_DURATION;
    enum number_fault fault = duration ? duration_parse(node->text, &value->integer)
                                       : read_number(setting->type, node->text, value);

    if (fault == NUMBER_OUT_OF_RANGE)
        return refuse(error, "%.80s is out of range: it cannot be held exactly%s", node->text,
                      setting->type == TIDEGATE_INTEGER || duration ? "; the most is 2^63-1" : "");
    if (fault == NUMBER_FRACTIONAL && duration)
        return refuse(error, "\"%.80s\" is not a whole number of milliseconds", node->text);
    if (fault)
        return scalar_refuse_type(setting, node, error);
    if (!duration && has_leading_zero(node->text))
        return refuse(error, "%s has a leading zero, so it could be decimal or octal", node->text);
    return TIDEGATE_OK;
}

static int read_choice(const struct tidegate_setting *setting, const char *text,
                       struct tidegate_value *value, struct tidegate_error *error)
{
    char offered[256] = "";

    for (const char *const *choice = setting->choices; *choice; choice++) {
        if (!strcasecmp(*choice, text)) {
            value->integer = choice - setting->choices;
            value->text = *choice;
            return TIDEGATE_OK;
        }
    }
    for (const char *const *choice = setting->choices; *choice; choice++) {
        size_t length = strlen(offered);
        snprintf(offered + length, sizeof offered - length, "%s\"%s\"", length ? ", " : "",
                 *choice);
    }
    return refuse(error, "must be one of %s, not \"%.80s\"", offered, text);
}

static int read_text(const char *text, struct tidegate_value *value, struct tidegate_error *error)
{
    size_t length = strlen(text);

    if (length > CONFIG_TEXT_MAX)
        return refuse(error, "is longer than %d bytes", CONFIG_TEXT_MAX);
    if (!text_is_valid(text, length))
        return refuse(error, "is not UTF-8; save the file in that encoding");
    value->text = text;
    return TIDEGATE_OK;
}

static int read_unbounded(const struct tidegate_setting *setting, const struct node *node,
                          struct tidegate_value *value, struct tidegate_error *error)
{
    if (setting->type == TIDEGATE_INTEGER_OR_DURATION &&
        (node->kind == NODE_TEXT || node->kind == NODE_BARE)) {
        struct tidegate_setting as_written = *setting;
        as_written.type = node->kind == NODE_TEXT ? TIDEGATE_DURATION : TIDEGATE_INTEGER;
        return read_unbounded(&as_written, node, value, error);
    }
    if (node->kind != types[setting->type].written_as)
        return scalar_refuse_type(setting, node, error);
    value->type = setting->type;
    switch (setting->type) {
    case TIDEGATE_BOOLEAN:
        value->integer = !strcmp(node->text, "true");
        if (!value->integer && strcmp(node->text, "false") != 0)
            return scalar_refuse_type(setting, node, error);
        return TIDEGATE_OK;
    case TIDEGATE_TEXT:
        return read_text(node->text, value, error);
    case TIDEGATE_CHOICE:
        return read_choice(setting, node->text, value, error);
    default:
        return read_quantity(setting, node, value, error);
    }
}

int scalar_read_declared(const struct tidegate_setting *setting, const char *text,
                         struct tidegate_value *value, struct tidegate_error *error)
{
    int64_t unused = 0;
    /* A declaration has no quotes to tell the two apart. */
    bool is_duration =
        setting->type == TIDEGATE_INTEGER_OR_DURATION && !duration_parse(text, &unused);
    struct node node = {.kind = types[is_duration ? TIDEGATE_DURATION : setting->type].written_as,
                        .text = text};

    return read_unbounded(setting, &node, value, error);
}

/* Declarations were checked when they were loaded, so a bound always reads. */
static int compare(const struct tidegate_setting *setting, const struct tidegate_value *value,
                   const char *bound_text)
{
    struct tidegate_value bound = {0};

    (void)scalar_read_declared(setting, bound_text, &bound, NULL);
    if (setting->type == TIDEGATE_NUMBER)
        return (value->number > bound.number) - (value->number < bound.number);
    return (value->integer > bound.integer) - (value->integer < bound.integer);
}

int scalar_check_range(const struct tidegate_setting *setting, const struct tidegate_value *value,
                       const char *typed, struct tidegate_error *error)
{
    if (setting->at_least && compare(setting, value, setting->at_least) < 0)
        return refuse(error, "must be at least %s, not %s", setting->at_least, typed);
    if (setting->above && compare(setting, value, setting->above) <= 0)
        return refuse(error, "must be above %s, not %s", setting->above, typed);
    if (setting->at_most && compare(setting, value, setting->at_most) > 0)
        return refuse(error, "must be at most %s, not %s", setting->at_most, typed);
    return TIDEGATE_OK;
}

int scalar_read(const struct tidegate_setting *setting, const struct node *node,
                struct tidegate_value *value, struct tidegate_error *error)
{
    int result = read_unbounded(setting, node, value, error);

    return result ? result : scalar_check_range(setting, value, node->text, error);
}
