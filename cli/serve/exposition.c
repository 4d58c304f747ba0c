#include "serve/exposition.h"

#include "serve/label_set.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum {
    WORD_MAX = 63,
};

struct search {
    const struct tidegate_value *labels;
    struct arena *arena;
    struct observations *found;
    struct observation **end;
    struct tidegate_error *cause;
};

bool exposition_are_names(const char *text)
{
    for (;; text++) {
        size_t length = strspn(text, PROMETHEUS_NAME_LETTERS);

        text += length;
        if (!length || *text != '|')
            return length && !*text;
    }
}

static const char *first_line(const char *page)
{
    return page + text_bom_length(page, strnlen(page, 3));
}

const char *exposition_wrong_format(const char *page)
{
    page = first_line(page);
    page += strspn(page, " \t\r\n");
    if (*page == '{' || *page == '[')
        return "the reply is JSON, not Prometheus text: name an exporter's /metrics or a server's "
               "/federate, or give the server's base URL and the key query";
    return *page == '<' ? "the reply is HTML, not Prometheus text: the path is usually /metrics"
                        : NULL;
}

/* Returns what follows the name in the first line from `at` on that is of this metric, or NULL. */
static const char *next_series(const char *at, const char *name, const char *suffix)
{
    size_t length = strlen(name);
    size_t whole = length + strlen(suffix);

    for (; *at; at = strchrnul(at, '\n')) {
        at += strspn(at, " \t\n");
        if (!strncmp(at, name, length) && !strncmp(at + length, suffix, whole - length) &&
            !strspn(at + whole, PROMETHEUS_NAME_LETTERS))
            return at + whole;
    }
    return NULL;
}

/* Copies the next word, or "..." if it is too long, and returns what follows it. */
static const char *past_word(const char *at, char word[static WORD_MAX + 1])
{
    at += strspn(at, " \t");
    size_t length = strcspn(at, " \t\r\n");
    snprintf(word, WORD_MAX + 1, "%.*s", (int)(length <= WORD_MAX ? length : strlen("...")),
             length <= WORD_MAX ? at : "...");
    return at + length;
}

static struct tidegate_error *flaw(struct search *search)
{
    return observations_flaw(search->found, search->cause);
}

static bool parse_stamp(const char *word, double *stamp)
{
    *stamp = NAN;
    /* In OpenMetrics, "#" begins an exemplar. */
    if (!*word || *word == '#')
        return true;
    if (real_parse(word, stamp))
        return false;
    /* OpenMetrics counts seconds. As milliseconds, this would be before 1973. */
    *stamp *= fabs(*stamp) < 1e11 ? 1000 : 1;
    return true;
}

static void take_sample(struct search *search, const char *at, struct observation *series)
{
    const char *name = search->found->name;
    char number[WORD_MAX + 1];
    char stamp[WORD_MAX + 1];

    past_word(past_word(at, number), stamp);
    series->value = series->stamp = NAN;
    double value = observations_parse_value(search->found, series->labels, number, search->cause);
    if (!isnan(value) && !parse_stamp(stamp, &series->stamp))
        error_format(flaw(search), TIDEGATE_BAD_REQUEST, "%s%.300s has \"%s\" for a timestamp",
                     name, series->labels, stamp);
    else
        series->value = value;
}

/* False if the search cannot go on. */
static bool take_series(struct search *search, const char *at)
{
    const char *name = search->found->name;
    struct label_set labels;

    at = label_set_parse(at, &labels);
    if (!at) {
        error_format(flaw(search), TIDEGATE_BAD_REQUEST,
                     "a line of %s has malformed labels, or more than %d", name, LABELS_MAX);
        return true;
    }
    if (!label_set_matches(&labels, search->labels))
        return true;
    const struct label_pair *repeated = label_set_repeated(&labels);
    if (repeated) {
        error_format(flaw(search), TIDEGATE_BAD_REQUEST,
                     "a line of %s has malformed labels: %.*s is repeated", name,
                     (int)repeated->name_length, repeated->name);
        return true;
    }
    if (++search->found->count > OBSERVATIONS_MAX)
        return error_false(search->cause, "more than %d series of %s match", OBSERVATIONS_MAX,
                           name);

    struct observation *series = arena_allocate(search->arena, sizeof *series);
    const char *text = label_set_text(&labels, search->arena);
    if (!series || !text)
        return error_false(search->cause, "out of memory");
    series->labels = text;
    take_sample(search, at, series);
    *search->end = series;
    search->end = &series->next;
    return true;
}

static bool explain_absence(const char *page, const char *metric, const char *name,
                            struct tidegate_error *cause)
{
    const char *wrong_format = exposition_wrong_format(page);

    if (wrong_format)
        return error_false(cause, "%s", wrong_format);
    if (next_series(page, name, ""))
        return error_false(cause, "no series of %s matches `labels`", metric);
    if (next_series(page, name, "_bucket") || next_series(page, name, "_sum"))
        return error_false(cause,
                           "%s is a histogram or summary, so no series has that bare name; for its "
                           "mean, set metric = \"%s_sum\" and per = \"%s_count\"",
                           name, name, name);
    if (next_series(page, name, "_total"))
        return error_false(cause, "no series of %s matches, but the page has %s_total", name, name);
    return error_false(cause, "no series of %s matches", metric);
}

bool exposition_find(const char *page, const char *metric, const struct tidegate_value *labels,
                     struct arena *arena, struct observations *found, struct tidegate_error *cause)
{
    struct search search = {labels, arena, found, &found->list, cause};
    char *names = arena_copy(arena, metric);
    const char *first_name = names;

    if (!names)
        return error_false(cause, "out of memory");
    page = first_line(page);
    *found = (struct observations){0};
    while (names && !found->count && !found->is_partial) {
        found->name = strsep(&names, "|");
        for (const char *at = next_series(page, found->name, ""); at;
             at = next_series(strchrnul(at, '\n'), found->name, ""))
            if (!take_series(&search, at))
                return false;
    }
    return found->count || (!found->is_partial && explain_absence(page, metric, first_name, cause));
}
