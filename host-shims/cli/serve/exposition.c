#include "serve/exposition.h"

#include "error.h"
#include "number.h"
#include "text.h"

#include <math.h>
#include <string.h>

static const char name_letters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:";

bool exposition_is_name(const char *text)
{
    return *text && !text[strspn(text, name_letters)];
}

static const char *past_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

static const char *wanted_value(const struct tidegate_value *labels, const char *name,
                                size_t length)
{
    for (size_t index = 0; index < labels->count; index++)
        if (!strncmp(labels->items[index]->name, name, length) &&
            !labels->items[index]->name[length])
            return labels->items[index]->text;
    return NULL;
}

/* Returns what follows the quoted value at `at`, or NULL if it is not closed. */
static const char *past_value(const char *at, const char *wanted, size_t *equal_count)
{
    for (at++; *at != '"'; at++) {
        bool escaped = *at == '\\';

        at += escaped;
        if (!*at || *at == '\n')
            return NULL;
        if (wanted)
            wanted = *wanted == (escaped && *at == 'n' ? '\n' : *at) ? wanted + 1 : NULL;
    }
    *equal_count += wanted && !*wanted;
    return at + 1;
}

/* Returns what follows the labels at `at`, or NULL if they are malformed. */
static const char *past_labels(const char *at, const struct tidegate_value *labels,
                               size_t *equal_count)
{
    if (*at != '{')
        return at;
    for (at = past_blanks(at + 1); *at != '}'; at = past_blanks(at + (*at == ','))) {
        size_t length = strspn(at, name_letters);
        const char *wanted = wanted_value(labels, at, length);

        at = past_blanks(at + length);
        if (!length || *at != '=')
            return NULL;
        at = past_blanks(at + 1);
        at = *at == '"' ? past_value(at, wanted, equal_count) : NULL;
        if (!at)
            return NULL;
        at = past_blanks(at);
    }
    return at + 1;
}

static bool take_series(const char *at, const struct series_query *query, double *value,
                        size_t *matches, struct tidegate_error *error)
{
    size_t equal_count = 0;
    char number[64];
    double sample = 0;

    at = past_labels(past_blanks(at), query->labels, &equal_count);
    if (!at)
        return error_false(error, "a line of %s has malformed labels", query->metric);
    if (equal_count < query->labels->count)
        return true;
    at = past_blanks(at);
    size_t length = strcspn(at, " \t\r\n");
    snprintf(number, sizeof number, "%.*s", (int)(length < sizeof number ? length : 0), at);
    if (real_parse(number, &sample) == NUMBER_MALFORMED || !isfinite(sample))
        return error_false(error, "%s is \"%s\", not a finite number", query->metric, number);
    if (*matches && query->combine == COMBINE_NONE)
        return error_false(error, "several series of %s match; add labels, or set combine",
                           query->metric);
    *value = *matches && query->combine == COMBINE_MAX ? fmax(*value, sample) : *value + sample;
    ++*matches;
    return isfinite(*value) || error_false(error, "the sum of %s is not finite", query->metric);
}

bool exposition_find(const char *page, const struct series_query *query, double *value,
                     size_t *matches, struct tidegate_error *error)
{
    size_t length = strlen(query->metric);

    *value = 0;
    *matches = 0;
    for (const char *line = page + text_bom_length(page, strnlen(page, 3)); *line;) {
        line = past_blanks(line);
        if (!strncmp(line, query->metric, length) && !strspn(line + length, name_letters) &&
            !take_series(line + length, query, value, matches, error))
            return false;
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    return *matches || error_false(error, "no series of %s matches", query->metric);
}
