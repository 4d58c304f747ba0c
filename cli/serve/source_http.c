/* The sources that are fetched: a probe, a page of Prometheus text, and a PromQL query. */
#include "input/small_file.h"
#include "io/fetch.h"
#include "serve/exposition.h"
#include "serve/promql.h"
#include "serve/source_readers.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    PAGE_BYTES_MAX = 16 << 20,
    HTTP_OK = 200,
    HTTP_FIRST_REDIRECT = 300,
    HTTP_FIRST_ERROR = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
};

struct exchange {
    struct fetch fetch;
    struct small_file token_file;
};

/* Read each time, since such tokens are rotated. Its issuer sets its length and its file's mode:
 * Kubernetes mounts a long one that everybody may read. */
static bool load_token(struct attempt *attempt, struct exchange *exchange)
{
    const char *path = attempt->keys[SOURCE_TOKEN_FILE]->text;

    if (!path)
        return true;
    if (!small_file_read(path, &exchange->token_file, attempt->cause))
        return false;
    const char *token = trimmed(exchange->token_file.text);
    if (!*token || token[token_length(token)])
        return error_false(attempt->cause,
                           "%s must hold one token of ASCII characters with no spaces", path);
    exchange->fetch.bearer_token = token;
    return true;
}

static bool prepare_exchange(struct attempt *attempt, struct capture *body,
                             struct exchange *exchange)
{
    exchange->fetch = (struct fetch){
        .url = attempt->keys[attempt->source->kind]->text,
        .timeout_ms = attempt->source->timeout_ms,
        .ca_file = attempt->keys[SOURCE_CA_FILE]->text,
        .cancelled = attempt->cancelled,
        .body = body,
    };
    return load_token(attempt, exchange);
}

/* A redirect's target is not quoted, since it may hold a secret. */
static bool refuse_status(struct attempt *attempt, const struct fetch *fetch)
{
    bool is_query = attempt->keys[SOURCE_QUERY]->text;
    const char *hint = NULL;

    if (fetch->status >= HTTP_FIRST_REDIRECT && fetch->status < HTTP_FIRST_ERROR)
        hint = "a redirect is not followed, so give the URL that it leads to";
    else if (fetch->status == HTTP_UNAUTHORIZED || fetch->status == HTTP_FORBIDDEN)
        hint = fetch->bearer_token ? "the token was refused" : "see the key token_file";
    else if (is_query && promql_quote_error(fetch->body, attempt->cause))
        return false;
    else if (is_query && fetch->status == HTTP_NOT_FOUND)
        hint =
            "give the server's base URL, with any path prefix, to which " PROMQL_PATH " is added";
    else if (!is_query && fetch->body && fetch->status == HTTP_FIRST_ERROR)
        hint = exposition_wrong_format(capture_text(fetch->body));
    return error_false(attempt->cause, "the request was answered with HTTP %ld%s%s", fetch->status,
                       hint ? "; " : "", hint ? hint : "");
}

/* A server that fails or redirects fast is not a fast server, so neither gives a latency. */
bool observe_probe(struct attempt *attempt)
{
    struct exchange exchange;
    const struct fetch *fetch = &exchange.fetch;
    struct tidegate_error fault;

    if (!prepare_exchange(attempt, NULL, &exchange))
        return false;
    double started = monotonic_seconds();
    bool answered = fetch_run(&exchange.fetch, &fault);
    double taken = (monotonic_seconds() - started) * 1000;

    if (answered && fetch->status >= HTTP_FIRST_REDIRECT)
        return refuse_status(attempt, fetch);
    if (!answered && !fetch->timed_out) {
        *attempt->cause = fault;
        return false;
    }
    attempt_found_one(attempt, "the probe", answered ? taken : (double)fetch->timeout_ms, NAN);
    attempt->found.is_partial = !answered;
    return true;
}

static bool find_metric(struct attempt *attempt, const char *page, enum source_key key,
                        struct observations *found)
{
    const struct tidegate_value *const *keys = attempt->keys;

    if (!exposition_find(page, keys[key]->text, keys[SOURCE_LABELS], &attempt->arena, found,
                         attempt->cause))
        return false;
    return found->count == 1 || keys[SOURCE_COMBINE]->integer != COMBINE_NONE ||
           error_false(attempt->cause, "several series of %s match; add labels, or set combine",
                       found->name);
}

/* Messages quote labels and values, and a server may echo the token in one. A token that is too
 * short to be a secret may well be part of a name or a number. */
static void hide_token(struct capture *page, const char *token)
{
    size_t length = token ? strlen(token) : 0;

    for (char *at = page->bytes; length >= TOKEN_MIN && at && (at = strstr(at, token));)
        at = (char *)memset(at, '*', length) + length;
}

static bool read_metrics(struct attempt *attempt, const struct capture *page)
{
    const char *text = capture_text(page);

    if (strlen(text) != page->length)
        return error_false(attempt->cause, "the metrics hold a NUL byte, so they are not text");
    return find_metric(attempt, text, SOURCE_METRIC, &attempt->found) &&
           (!attempt->keys[SOURCE_PER]->text ||
            find_metric(attempt, text, SOURCE_PER, &attempt->per));
}

static bool read_result(struct attempt *attempt, const struct capture *reply)
{
    const struct observations *found = &attempt->found;

    if (!promql_read(reply, &attempt->arena, &attempt->found, attempt->cause))
        return false;
    return found->count == 1 || attempt->keys[SOURCE_COMBINE]->integer != COMBINE_NONE ||
           error_false(
               attempt->cause,
               "the result has %zu series, such as %.300s and %.300s; aggregate them in the "
               "query, or set combine",
               found->count, found->list->labels, found->list->next->labels);
}

static bool aim_at_query(struct attempt *attempt, struct fetch *fetch)
{
    fetch->url = fetch_url_under(&attempt->arena, fetch->url, PROMQL_PATH, "query",
                                 attempt->keys[SOURCE_QUERY]->text);
    return fetch->url || error_false(attempt->cause, "out of memory");
}

bool observe_prometheus(struct attempt *attempt)
{
    bool is_query = attempt->keys[SOURCE_QUERY]->text;
    struct capture page = {.most = PAGE_BYTES_MAX};
    struct exchange exchange;
    bool taken = prepare_exchange(attempt, &page, &exchange) &&
                 (!is_query || aim_at_query(attempt, &exchange.fetch)) &&
                 fetch_run(&exchange.fetch, attempt->cause);

    hide_token(&page, exchange.fetch.bearer_token);
    if (taken && exchange.fetch.status != HTTP_OK)
        taken = refuse_status(attempt, &exchange.fetch);
    taken = taken && (is_query ? read_result(attempt, &page) : read_metrics(attempt, &page));
    free(page.bytes);
    return taken;
}
