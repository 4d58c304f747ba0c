#include "serve/promql.h"

#include "input/answer.h"
#include "serve/label_set.h"
#include "util/error.h"
#include "util/number.h"

#include <math.h>
#include <string.h>

#define RESULT "the result"

enum {
    PARSED_BYTES_MAX = 128 << 20,
};

struct reader {
    struct arena *arena;
    struct observations *found;
    struct observation **end;
    struct tidegate_error *cause;
};

static bool has_text(const struct json *object, const char *key, const char *wanted)
{
    const char *text = answer_text(object, key);

    return text && !strcmp(text, wanted);
}

/* The caller frees `tree`, even on failure. */
static const struct json *parse(const struct capture *reply, struct arena *tree,
                                struct tidegate_error *cause)
{
    const struct json *root = NULL;

    *tree = (struct arena){.bytes_max = PARSED_BYTES_MAX};
    int result = json_parse(tree, capture_text(reply), reply->length, &root, cause);
    if (tree->has_hit_limit)
        error_format(cause, TIDEGATE_TOO_LARGE, "the reply takes more than %d MiB once parsed",
                     PARSED_BYTES_MAX >> 20);
    else if (result == TIDEGATE_BAD_REQUEST)
        error_prefix(cause, "the reply is not a query's JSON (with `query`, give the server's base "
                            "URL, not a page of metrics): ");
    return root;
}

static bool quote_error(const struct json *root, struct tidegate_error *cause)
{
    const char *words = answer_text(root, "error");
    const char *type = answer_text(root, "errorType");

    if (words)
        error_format(cause, TIDEGATE_BAD_REQUEST, "the query failed: %.60s%s%s", type ? type : "",
                     type ? ": " : "", words);
    return words;
}

bool promql_quote_error(const struct capture *reply, struct tidegate_error *cause)
{
    struct arena tree;
    struct tidegate_error ignored;
    bool has_quoted = quote_error(parse(reply, &tree, &ignored), cause);

    arena_free(&tree);
    return has_quoted;
}

/* Thanos and Prometheus warn when a store did not answer, and VictoriaMetrics sets isPartial.
 * `infos` are advice on the query's style, and say nothing of the data. */
static void note_warnings(struct reader *reader, const struct json *root)
{
    const struct json *warnings = json_member(root, "warnings");
    const struct json *first =
        warnings && warnings->type != JSON_STRING ? warnings->first : warnings;

    if (first)
        error_format(observations_flaw(reader->found, reader->cause), TIDEGATE_BAD_REQUEST,
                     "the server warns, so the result may be partial: %s",
                     first->text ? first->text : "");
    else if (answer_flag(root, "isPartial"))
        error_format(observations_flaw(reader->found, reader->cause), TIDEGATE_BAD_REQUEST,
                     "the server says that the result is partial");
}

/* `sample` should be [time, "value"]. */
static bool take_sample(struct reader *reader, const char *labels, const struct json *sample)
{
    if (!sample || sample->type != JSON_ARRAY || sample->count != 2 || !sample->first->next->text)
        return error_false(reader->cause,
                           RESULT "%.300s has no sample of the form [time, \"value\"]", labels);
    struct observation *series = arena_allocate(reader->arena, sizeof *series);
    if (!series)
        return error_false(reader->cause, "out of memory");

    const char *number = sample->first->next->text;
    *series = (struct observation){.labels = labels, .value = NAN, .stamp = NAN};
    if (strcmp(number, "NaN") != 0)
        series->value = observations_parse_value(reader->found, labels, number, reader->cause);
    else
        reader->found->nan_count++;
    reader->found->count++;
    *reader->end = series;
    reader->end = &series->next;
    return true;
}

static bool take_series(struct reader *reader, const struct json *series)
{
    struct label_set labels;

    labels.count = 0;
    EACH_JSON (label, json_member(series, "metric")) {
        if (!label->key || !label->text || labels.count == LABELS_MAX)
            return error_false(reader->cause, "a series has malformed labels, or more than %d",
                               LABELS_MAX);
        labels.items[labels.count++] =
            (struct label_pair){label->key, strlen(label->key), label->text, strlen(label->text)};
    }
    label_set_sort(&labels);
    const char *text = label_set_text(&labels, reader->arena);
    if (!text)
        return error_false(reader->cause, "out of memory");
    if (json_member(series, "histogram"))
        return error_false(reader->cause,
                           RESULT "%.300s is a histogram; take histogram_quantile() of it", text);
    return take_sample(reader, text, json_member(series, "value"));
}

static bool take_vector(struct reader *reader, const struct json *vector)
{
    if (!vector->count && reader->found->is_partial) {
        error_prefix(reader->cause, "the result is empty, and ");
        return false;
    }
    if (!vector->count)
        return error_false(reader->cause, "the result is empty: no series matches the query, or "
                                          "its range holds too few samples");
    if (vector->count > OBSERVATIONS_MAX)
        return error_false(reader->cause, "the result has more than %d series", OBSERVATIONS_MAX);
    EACH_JSON (series, vector)
        if (!take_series(reader, series))
            return false;
    return true;
}

static bool take_reply(struct reader *reader, const struct json *root)
{
    const struct json *data = json_member(root, "data");
    const struct json *result = json_member(data, "result");

    if (quote_error(root, reader->cause))
        return false;
    if (!has_text(root, "status", "success") || !result)
        return error_false(reader->cause, "the reply is JSON, but not a successful query's result");
    note_warnings(reader, root);
    if (has_text(data, "resultType", "scalar"))
        return take_sample(reader, "", result);
    if (has_text(data, "resultType", "vector") && result->type == JSON_ARRAY)
        return take_vector(reader, result);
    if (has_text(data, "resultType", "matrix"))
        return error_false(reader->cause, "the result is a range of samples; reduce it to one, as "
                                          "with rate() or max_over_time()");
    return error_false(reader->cause, "the result is neither a vector nor a scalar");
}

bool promql_read(const struct capture *reply, struct arena *arena, struct observations *found,
                 struct tidegate_error *cause)
{
    struct reader reader = {arena, found, &found->list, cause};
    struct arena tree;
    const struct json *root = parse(reply, &tree, cause);

    *found = (struct observations){.name = RESULT};
    bool taken = root && take_reply(&reader, root);
    arena_free(&tree);
    return taken;
}
