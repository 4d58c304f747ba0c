/* etcd's requests and answers as JSON. etcd_gateway.c carries them. */
#include "fleet/etcd.h"

#include "fleet/etcd_answer.h"
#include "fleet/etcd_gateway.h"
#include "serve/exposition.h"
#include "util/error.h"
#include "util/number.h"

#include <resolv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <tidegate/host/writer.h>

#define ROOT_PREFIX "tidegate/"
#define PREFIX_PURPOSE "read and write the prefix "

enum {
    TIMEOUT_MS_MAX = 2000,
    PREFIX_BYTES = sizeof ROOT_PREFIX "/" + TIDEGATE_NAME_MAX,
};

struct etcd {
    struct gateway *gateway;
    int64_t timeout_ms;
    char prefix[PREFIX_BYTES];
    char purpose[sizeof PREFIX_PURPOSE + PREFIX_BYTES];
};

/* One request, from its writing to the reading of its answer. */
struct exchange {
    struct etcd *etcd;
    struct tidegate_writer *out;
    struct arena scratch;
    bool lacks_memory;
    struct gateway_request request;
};

struct etcd *etcd_open(const struct fleet_plan *plan)
{
    struct etcd *etcd = calloc(1, sizeof *etcd);

    if (etcd)
        etcd->gateway = gateway_open(plan->access);
    if (!etcd || !etcd->gateway) {
        free(etcd);
        return NULL;
    }
    etcd->timeout_ms = MIN(plan->lease_ms / 3, TIMEOUT_MS_MAX);
    snprintf(etcd->prefix, sizeof etcd->prefix, ROOT_PREFIX "%s/", plan->name);
    snprintf(etcd->purpose, sizeof etcd->purpose, PREFIX_PURPOSE ROOT_PREFIX "%s/", plan->name);
    return etcd;
}

void etcd_reconfigure(struct etcd *etcd, const struct fleet_plan *plan)
{
    gateway_reconfigure(etcd->gateway, plan->access);
}

void etcd_close(struct etcd *etcd)
{
    if (etcd)
        gateway_close(etcd->gateway);
    free(etcd);
}

static struct exchange exchange_begin(struct etcd *etcd, const char *path)
{
    return (struct exchange){
        .etcd = etcd,
        .out = tidegate_writer_open(),
        .request = {.path = path, .timeout_ms = etcd->timeout_ms, .purpose = etcd->purpose},
    };
}

static int exchange_send(struct exchange *exchange, struct tidegate_error *error)
{
    exchange->request.json = exchange->out ? tidegate_writer_json(exchange->out) : NULL;
    if (!exchange->request.json || exchange->lacks_memory)
        return error_no_memory(error);
    return gateway_send(exchange->etcd->gateway, &exchange->request, error);
}

static int exchange_unreadable(const struct exchange *exchange, struct tidegate_error *error)
{
    if (exchange->lacks_memory)
        return error_no_memory(error);
    return error_set(error, TIDEGATE_BUSY, "etcd at %s: its answer to %s is malformed",
                     exchange->request.node.text, exchange->request.path);
}

static void exchange_end(struct exchange *exchange)
{
    gateway_request_free(&exchange->request);
    arena_free(&exchange->scratch);
    tidegate_writer_close(exchange->out);
}

/* As a string, which no proxy will round. */
static void write_integer(struct exchange *exchange, const char *name, int64_t value)
{
    if (exchange->out)
        tidegate_write_text(exchange->out, name, integer_format(value).text);
}

static void write_bytes(struct exchange *exchange, const char *name, const char *text)
{
    size_t length = strlen(text);
    size_t room = (length + 2) / 3 * 4 + 1;
    char *encoded = arena_reserve(&exchange->scratch, room);

    if (encoded && b64_ntop((const unsigned char *)text, length, encoded, room) >= 0)
        tidegate_write_text(exchange->out, name, encoded);
    else
        exchange->lacks_memory = true;
}

static void write_key(struct exchange *exchange, const char *key, bool is_prefix)
{
    const char *prefix = exchange->etcd->prefix;
    size_t length = strlen(prefix) + strlen(key);
    char *whole = arena_reserve(&exchange->scratch, length + 1);

    exchange->lacks_memory |= !whole;
    if (!whole)
        return;
    snprintf(whole, length + 1, "%s%s", prefix, key);
    write_bytes(exchange, "key", whole);
    if (is_prefix) {
        /* No byte of UTF-8 is 0xFF, so this cannot carry. */
        whole[length - 1]++;
        write_bytes(exchange, "range_end", whole);
    }
}

static void write_compares(struct exchange *exchange, const struct etcd_txn *txn)
{
    struct tidegate_writer *out = exchange->out;

    tidegate_write_array(out, "compare");
    for (size_t index = 0; index < txn->compare_count; index++) {
        const struct etcd_compare *compare = &txn->compares[index];

        tidegate_write_object(out, NULL);
        write_key(exchange, compare->key, false);
        tidegate_write_text(out, "result", "EQUAL");
        tidegate_write_text(out, "target", "MOD");
        write_integer(exchange, "mod_revision", compare->revision);
        tidegate_write_end(out);
    }
    tidegate_write_end(out);
}

static void write_ops(struct exchange *exchange, const char *branch, const struct etcd_op *ops,
                      size_t count)
{
    static const char *const names[] = {[ETCD_GET] = "request_range",
                                        [ETCD_GET_PREFIX] = "request_range",
                                        [ETCD_PUT] = "request_put",
                                        [ETCD_DELETE] = "request_delete_range"};
    struct tidegate_writer *out = exchange->out;

    tidegate_write_array(out, branch);
    for (size_t index = 0; index < count; index++) {
        const struct etcd_op *op = &ops[index];

        tidegate_write_object(out, NULL);
        tidegate_write_object(out, names[op->verb]);
        write_key(exchange, op->key, op->verb == ETCD_GET_PREFIX);
        if (op->verb == ETCD_PUT) {
            write_bytes(exchange, "value", op->value);
            write_integer(exchange, "lease", op->lease);
        } else if (op->verb != ETCD_DELETE && op->min_mod_revision) {
            write_integer(exchange, "min_mod_revision", op->min_mod_revision);
        }
        tidegate_write_end(out);
        tidegate_write_end(out);
    }
    tidegate_write_end(out);
}

static void write_txn(struct exchange *exchange, const struct etcd_txn *txn)
{
    /* With no operation at all, a node would compare against its own copy, which may be stale. */
    static const struct etcd_op any_read = {ETCD_GET, ""};
    bool is_empty = !txn->op_count && !txn->else_count;

    write_compares(exchange, txn);
    write_ops(exchange, "success", is_empty ? &any_read : txn->ops, is_empty ? 1 : txn->op_count);
    write_ops(exchange, "failure", txn->else_ops, txn->else_count);
}

/* NULL if it is malformed or memory ran out. */
static const char *read_bytes(struct exchange *exchange, struct arena *arena,
                              const struct json *encoded)
{
    if (!encoded)
        return "";
    if (encoded->type != JSON_STRING)
        return NULL;
    size_t room = strlen(encoded->text) / 4 * 3 + 1;
    char *text = arena_allocate(arena, room + 1);

    exchange->lacks_memory |= !text;
    return text && b64_pton(encoded->text, (unsigned char *)text, room) >= 0 ? text : NULL;
}

static bool read_pair(struct exchange *exchange, struct arena *arena, const struct json *item,
                      struct etcd_pair *pair)
{
    const char *prefix = exchange->etcd->prefix;
    const char *key = read_bytes(exchange, arena, json_member(item, "key"));

    if (!key || strncmp(key, prefix, strlen(prefix)) != 0)
        return false;
    pair->key = key + strlen(prefix);
    pair->value = read_bytes(exchange, arena, json_member(item, "value"));
    return pair->value && etcd_answer_integer(item, "create_revision", &pair->create_revision) &&
           etcd_answer_integer(item, "mod_revision", &pair->mod_revision) &&
           etcd_answer_integer(item, "lease", &pair->lease);
}

static bool read_range(struct exchange *exchange, struct arena *arena, const struct json *range,
                       struct etcd_pairs *found)
{
    const struct json *items = json_member(range, "kvs");

    if (!items)
        return range != NULL;
    struct etcd_pair *pairs = arena_array(arena, items->count + 1, sizeof *pairs);
    exchange->lacks_memory |= !pairs;
    if (!pairs || items->type != JSON_ARRAY)
        return false;
    *found = (struct etcd_pairs){items->count, pairs};
    EACH_JSON (item, items)
        if (!read_pair(exchange, arena, item, pairs++))
            return false;
    return true;
}

static bool read_txn(struct exchange *exchange, struct arena *arena, struct etcd_txn *txn)
{
    const struct json *answer = exchange->request.answer;
    const struct json *succeeded = json_member(answer, "succeeded");
    const struct json *responses = json_member(answer, "responses");
    const struct json *response = responses ? responses->first : NULL;

    txn->succeeded = succeeded && succeeded->type == JSON_BOOLEAN && *succeeded->text == 't';
    struct etcd_op *ops = txn->succeeded ? txn->ops : txn->else_ops;
    size_t count = txn->succeeded ? txn->op_count : txn->else_count;

    for (size_t index = 0; index < count; index++, response = response->next) {
        bool is_get = ops[index].verb == ETCD_GET || ops[index].verb == ETCD_GET_PREFIX;

        if (!response ||
            (is_get && !read_range(exchange, arena, json_member(response, "response_range"),
                                   &ops[index].found)))
            return false;
    }
    return (txn->succeeded || txn->compare_count) &&
           etcd_answer_integer(json_member(answer, "header"), "revision", &txn->revision) &&
           txn->revision > 0;
}

static void clear_results(struct etcd_txn *txn)
{
    txn->succeeded = false;
    txn->revision = 0;
    for (size_t index = 0; index < txn->op_count; index++)
        txn->ops[index].found = (struct etcd_pairs){0};
    for (size_t index = 0; index < txn->else_count; index++)
        txn->else_ops[index].found = (struct etcd_pairs){0};
}

int etcd_run(struct etcd *etcd, struct arena *arena, struct etcd_txn *txn,
             struct tidegate_error *error)
{
    struct exchange exchange = exchange_begin(etcd, "/v3/kv/txn");

    clear_results(txn);
    if (txn->timeout_ms > 0)
        exchange.request.timeout_ms = txn->timeout_ms;
    exchange.request.only_node = txn->node;
    if (exchange.out)
        write_txn(&exchange, txn);
    int result = exchange_send(&exchange, error);
    if (!result && !read_txn(&exchange, arena, txn)) {
        clear_results(txn);
        result = exchange_unreadable(&exchange, error);
    }
    exchange_end(&exchange);
    return result;
}

static bool read_ttl(const struct exchange *exchange, int64_t *milliseconds)
{
    int64_t seconds = 0;

    return etcd_answer_integer(exchange->request.answer, "TTL", &seconds) && seconds <= INT32_MAX &&
           !__builtin_mul_overflow(seconds, 1000, milliseconds);
}

int etcd_lease_grant(struct etcd *etcd, int64_t ttl_ms, int64_t *lease, int64_t *granted_ms,
                     struct tidegate_error *error)
{
    struct exchange exchange = exchange_begin(etcd, "/v3/lease/grant");
    int64_t id = 0;
    int64_t granted = 0;

    write_integer(&exchange, "TTL", (ttl_ms + 999) / 1000);
    int result = exchange_send(&exchange, error);
    if (!result && !(etcd_answer_integer(exchange.request.answer, "ID", &id) && id &&
                     read_ttl(&exchange, &granted) && granted > 0))
        result = exchange_unreadable(&exchange, error);
    exchange_end(&exchange);
    if (!result) {
        *lease = id;
        *granted_ms = granted;
    }
    return result;
}

int etcd_lease_renew(struct etcd *etcd, int64_t lease, int64_t *granted_ms,
                     struct tidegate_error *error)
{
    struct exchange exchange = exchange_begin(etcd, "/v3/lease/keepalive");
    int64_t granted = 0;

    write_integer(&exchange, "ID", lease);
    int result = exchange_send(&exchange, error);
    if (!result && !read_ttl(&exchange, &granted))
        result = exchange_unreadable(&exchange, error);
    if (!result && granted <= 0)
        result = error_set(error, TIDEGATE_NOT_FOUND, "etcd at %s: the lease has ended",
                           exchange.request.node.text);
    exchange_end(&exchange);
    if (!result)
        *granted_ms = granted;
    return result;
}

int etcd_lease_time_left(struct etcd *etcd, int64_t lease, int64_t *left_ms,
                         struct tidegate_error *error)
{
    struct exchange exchange = exchange_begin(etcd, "/v3/lease/timetolive");
    int64_t left = 0;

    write_integer(&exchange, "ID", lease);
    int result = exchange_send(&exchange, error);
    if (!result && !(json_member(exchange.request.answer, "ID") && read_ttl(&exchange, &left)))
        result = exchange_unreadable(&exchange, error);
    exchange_end(&exchange);
    /* etcd rounds down to seconds, and gives -1 for one that has ended. */
    if (!result)
        *left_ms = MAX(left + 1000, 0);
    return result;
}

int etcd_lease_revoke(struct etcd *etcd, int64_t lease, struct tidegate_error *error)
{
    struct exchange exchange = exchange_begin(etcd, "/v3/lease/revoke");

    write_integer(&exchange, "ID", lease);
    int result = exchange_send(&exchange, error);
    exchange_end(&exchange);
    return result;
}

struct etcd_nodes etcd_nodes(struct etcd *etcd)
{
    return gateway_nodes(etcd->gateway);
}

struct history_limits etcd_history_limits(struct etcd *etcd)
{
    return gateway_history_limits(etcd->gateway);
}

/* From the metrics, because early releases of 3.6 give /v3/maintenance/status only to root. This
 * and etcd_compact follow a round, and between them must not use up the lease. */
int etcd_bytes_in_use(struct etcd *etcd, double *bytes, struct tidegate_error *error)
{
    static const struct tidegate_value any_labels = {0};
    struct gateway_request request = {.path = "/metrics", .timeout_ms = etcd->timeout_ms / 2};
    struct observations found = {0};
    int result = gateway_send(etcd->gateway, &request, error);

    if (!result &&
        !exposition_find(capture_text(&request.body), "etcd_mvcc_db_total_size_in_use_in_bytes",
                         &any_labels, &request.arena, &found, error)) {
        error_prefix(error, "etcd at %s: ", request.node.text);
        result = TIDEGATE_BAD_REQUEST;
    }
    if (!result)
        *bytes = found.list->value;
    gateway_request_free(&request);
    return result;
}

int etcd_compact(struct etcd *etcd, int64_t revision, struct tidegate_error *error)
{
    struct exchange exchange = exchange_begin(etcd, "/v3/kv/compaction");

    exchange.request.timeout_ms /= 2;
    exchange.request.purpose = "compact";
    write_integer(&exchange, "revision", revision);
    int result = exchange_send(&exchange, error);
    exchange_end(&exchange);
    return result;
}

uint64_t etcd_request_count(const struct etcd *etcd)
{
    return gateway_request_count(etcd->gateway);
}

uint64_t etcd_failure_count(const struct etcd *etcd)
{
    return gateway_failure_count(etcd->gateway);
}

/* Counts the keys before those that start with these bytes, and with `inclusive`, those too. */
static size_t count_before(struct etcd_pairs pairs, const char *start, size_t length,
                           bool inclusive)
{
    size_t low = 0;

    for (size_t high = pairs.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strncmp(pairs.items[middle].key, start, length);

        if (order < 0 || (inclusive && !order))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct etcd_pairs etcd_under(struct etcd_pairs pairs, const char *prefix)
{
    size_t first = count_before(pairs, prefix, strlen(prefix), false);
    size_t end = count_before(pairs, prefix, strlen(prefix), true);

    return (struct etcd_pairs){end - first, end > first ? pairs.items + first : NULL};
}

const struct etcd_pair *etcd_find(struct etcd_pairs pairs, const char *key)
{
    size_t index = count_before(pairs, key, strlen(key), false);

    return index < pairs.count && !strcmp(pairs.items[index].key, key) ? &pairs.items[index] : NULL;
}
