#include "serve/exposition.h"

#include "error.h"
#include "number.h"
#include "text.h"

#include <math.h>
#include <string.h>

enum {
    WORD_MAX = 63
};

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

/* Copies the next word, or nothing if it is too long, and returns what follows it. */
static const char *past_word(const char *at, char word[static WORD_MAX + 1])
{
    at = past_blanks(at);
    size_t length = strcspn(at, " \t\r\n");
    snprintf(word, WORD_MAX + 1, "%.*s", (int)(length <= WORD_MAX ? length : 0), at);
    return at + length;
}

static void take_stamp(const char *at, struct series_total *total)
{
    char word[WORD_MAX + 1];
    double stamp = 0;

    past_word(at, word);
    if (real_parse(word, &stamp) || stamp <= 0 || stamp > 0x1p53)
        return;
    /* OpenMetrics counts seconds. As milliseconds, this would be before 1973. */
    stamp *= stamp < 1e11 ? 1000 : 1;
    total->stamp = total->stamp > 0 ? fmin(total->stamp, stamp) : stamp;
    total->stamp_count++;
    total->mean_stamp += (stamp - total->mean_stamp) / (double)total->stamp_count;
}

static bool take_series(const char *at, const struct series_query *query,
                        struct series_total *total, struct tidegate_error *error)
{
    size_t equal_count = 0;
    char number[WORD_MAX + 1];
    double sample = 0;

    at = past_labels(past_blanks(at), query->labels, &equal_count);
    if (!at)
        return error_false(error, "a line of %s has malformed labels", query->metric);
    if (equal_count < query->labels->count)
        return true;
    at = past_word(at, number);
    if (real_parse(number, &sample) == NUMBER_MALFORMED || !isfinite(sample))
        return error_false(error, "%s is \"%s\", not a finite number", query->metric, number);
    if (total->matches && query->combine == COMBINE_NONE)
        return error_false(error, "several series of %s match; add labels, or set combine",
                           query->metric);
    total->value = total->matches && query->combine == COMBINE_MAX ? fmax(total->value, sample)
                                                                   : total->value + sample;
    total->matches++;
    take_stamp(at, total);
    return isfinite(total->value) ||
           error_false(error, "the sum of %s is not finite", query->metric);
}

bool exposition_find(const char *page, const struct series_query *query, struct series_total *total,
                     struct tidegate_error *error)
{
    size_t length = strlen(query->metric);

    *total = (struct series_total){0};
    for (const char *line = page + text_bom_length(page, strnlen(page, 3)); *line;) {
        line = past_blanks(line);
        if (!strncmp(line, query->metric, length) && !strspn(line + length, name_letters) &&
            !take_series(line + length, query, total, error))
            return false;
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    return total->matches || error_false(error, "no series of %s matches", query->metric);
}
