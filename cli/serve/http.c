#include "serve/http.h"

#include "io/capture.h"
#include "serve/freno.h"
#include "serve/log.h"
#include "util/error.h"
#include "util/number.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    WORKERS_MAX = 16,
    IDLE_SECONDS_MAX = 10,
    HEADER_BYTES_MAX = 32 << 10,
    /* Parsing a large body would hold up every other client of the listener's thread. */
    PACE_BYTES_MAX = 16 << 10,
    BUFFERED_BYTES_MAX = 64 << 20,
    /* A client that is still sending would miss an early answer, so a refused body is read and
     * dropped, up to this much. */
    DRAINED_BYTES_MAX = 64 << 20,
};

static const char json_type[] = "application/json";
static const char pace_path[] = "/v1/pace";

struct refusal {
    unsigned status;
    const char *code;
    const char *message;
    const char *header;
    const char *header_value;
};

static const struct refusal no_such_path = {
    MHD_HTTP_NOT_FOUND, "not_found",
    "the paths are POST /v1/OP, and GET /metrics, /healthz, /check/APP/TYPE/NAME and its variants"};
static const struct refusal needs_post = {MHD_HTTP_METHOD_NOT_ALLOWED, "bad_request",
                                          "this path takes POST", "Allow", "POST"};
static const struct refusal needs_get = {MHD_HTTP_METHOD_NOT_ALLOWED, "bad_request",
                                         "this path takes GET or HEAD", "Allow", "GET, HEAD"};
static const struct refusal no_token = {
    MHD_HTTP_UNAUTHORIZED, "unauthorized",
    "over TCP, /v1 needs the header Authorization: Bearer TOKEN", "WWW-Authenticate", "Bearer"};
static const struct refusal wrong_token = {MHD_HTTP_UNAUTHORIZED, "unauthorized",
                                           "the token is not the one in serve.token_file",
                                           "WWW-Authenticate", "Bearer"};
static const struct refusal no_token_file = {
    MHD_HTTP_UNAUTHORIZED, "unauthorized",
    "/v1 is closed over TCP, because serve.token_file is not set", "WWW-Authenticate", "Bearer"};
static const struct refusal wrong_pace_token = {MHD_HTTP_UNAUTHORIZED, "unauthorized",
                                                "the token is not the one in serve.pace_token_file",
                                                "WWW-Authenticate", "Bearer"};
static const struct refusal no_pace_token_file = {
    MHD_HTTP_UNAUTHORIZED, "unauthorized",
    "/v1/pace is closed over TCP, because serve.pace_token_file is not set", "WWW-Authenticate",
    "Bearer"};
static const struct refusal only_paces = {MHD_HTTP_UNAUTHORIZED, "unauthorized",
                                          "the token in serve.pace_token_file allows only /v1/pace",
                                          "WWW-Authenticate", "Bearer"};
static const struct refusal ticks_stopped = {MHD_HTTP_TOO_MANY_REQUESTS, "busy", SCHEDULER_STALLED};
static const struct refusal pace_too_large = {MHD_HTTP_CONTENT_TOO_LARGE, "too_large",
                                              "a pace request is at most 16 KiB"};
static const struct refusal too_large = {MHD_HTTP_CONTENT_TOO_LARGE, "too_large",
                                         "a request is at most 16 MiB"};
static const struct refusal too_many_bodies = {MHD_HTTP_TOO_MANY_REQUESTS, "busy",
                                               "too many large requests are arriving at once"};
static const struct refusal no_worker = {MHD_HTTP_TOO_MANY_REQUESTS, "busy",
                                         "the daemon is stopping, or cannot start a thread"};
static const struct refusal out_of_memory = {MHD_HTTP_INTERNAL_SERVER_ERROR, "no_memory",
                                             "out of memory"};

struct page {
    unsigned status;
    struct MHD_Response *response; /* NULL means no memory */
};

/* One request that has a body or goes to a worker, between libmicrohttpd's calls. */
struct exchange {
    const struct refusal *refusal;
    size_t received;
    struct capture body;

    /* From `work` on, a worker has these until it resumes the connection. */
    struct work work;
    const struct http_listener *listener;
    struct MHD_Connection *connection;
    const char *path;
    struct page page;
};

/* Stands for any other request, which needs no memory. */
static struct exchange bare_exchange;

static struct page page_of(unsigned status, const char *type, struct tidegate_response content)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(
        content.length, (void *)content.text, MHD_RESPMEM_MUST_COPY);

    if (response)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    return (struct page){status, response};
}

static struct page text_page(unsigned status, const char *type, const char *text)
{
    return page_of(status, type, (struct tidegate_response){.text = text, .length = strlen(text)});
}

static struct page refusal_page(struct tidegate_dispatcher *dispatcher,
                                const struct refusal *refusal)
{
    tidegate_answer_refuse(dispatcher, refusal->code, refusal->message);
    struct page page = page_of(refusal->status, json_type, tidegate_answer_json(dispatcher));

    if (page.response && refusal->header)
        MHD_add_response_header(page.response, refusal->header, refusal->header_value);
    return page;
}

static enum MHD_Result send_page(struct MHD_Connection *connection, struct page page)
{
    if (!page.response)
        return MHD_NO;
    enum MHD_Result queued = MHD_queue_response(connection, page.status, page.response);
    MHD_destroy_response(page.response);
    return queued;
}

static enum MHD_Result refuse(struct http_listener *listener, struct MHD_Connection *connection,
                              const struct refusal *refusal)
{
    return send_page(connection, refusal_page(listener->dispatcher, refusal));
}

/* Returns what follows `prefix` in `path`, or NULL. */
static const char *under(const char *path, const char *prefix)
{
    return strncmp(path, prefix, strlen(prefix)) ? NULL : path + strlen(prefix);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static const struct refusal *compare_token(const struct token *token, const char *authorization)
{
    struct token offered = {{0}};
    volatile unsigned difference = 0;

    if (!*token->text)
        return &no_token_file;
    if (!authorization || strncasecmp(authorization, "Bearer ", strlen("Bearer ")) != 0)
        return &no_token;
    authorization += strlen("Bearer");
    authorization += strspn(authorization, " ");
    if (strlen(authorization) > TOKEN_MAX)
        return &wrong_token;
    memcpy(offered.text, authorization, strlen(authorization));

    /* Every byte is compared, so the time taken says nothing of the token. */
    for (size_t index = 0; index < sizeof offered.text; index++)
        difference |= (unsigned char)(offered.text[index] ^ token->text[index]);
    return difference ? &wrong_token : NULL;
}

static const struct refusal *check_token(struct shared_token *bearer, const char *authorization,
                                         bool is_pace)
{
    pthread_mutex_lock(&bearer->lock);
    const struct refusal *as_operator = compare_token(&bearer->token, authorization);
    const struct refusal *as_worker = compare_token(&bearer->pace_token, authorization);
    pthread_mutex_unlock(&bearer->lock);

    if (!as_operator)
        return NULL;
    if (!is_pace)
        return as_worker ? as_operator : &only_paces;
    if (as_worker == &no_token_file)
        return as_operator == &no_token_file ? &no_pace_token_file : as_operator;
    return as_worker == &wrong_token ? &wrong_pace_token : as_worker;
}

static const struct refusal *admit(const struct http_listener *listener,
                                   struct MHD_Connection *connection, const char *path,
                                   const char *method)
{
    if (under(path, "/v1/")) {
        const struct refusal *refusal =
            listener->bearer
                ? check_token(listener->bearer, header(connection, MHD_HTTP_HEADER_AUTHORIZATION),
                              !strcmp(path, pace_path))
                : NULL;
        return refusal || !strcmp(method, MHD_HTTP_METHOD_POST) ? refusal : &needs_post;
    }
    if (!freno_serves(path) && strcmp(path, "/metrics") != 0 && strcmp(path, "/healthz") != 0)
        return &no_such_path;
    bool reads = !strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD);
    return reads ? NULL : &needs_get;
}

static struct page check_page(struct http_listener *listener, const char *path)
{
    struct freno_answer answer = freno_check(listener->scheduler, path);
    struct tidegate_writer *out = tidegate_writer_reset(listener->check_answer);

    tidegate_write_integer(out, "StatusCode", answer.status);
    tidegate_write_text(out, "Message", answer.message);
    tidegate_write_reading(out, "Value", answer.value);
    tidegate_write_reading(out, "Threshold", answer.threshold);
    const char *json = tidegate_writer_json(out);
    return json ? text_page(answer.status, json_type, json) : (struct page){0};
}

static struct page health_page(const struct scheduler *scheduler)
{
    return scheduler_is_stalled(scheduler)
               ? text_page(MHD_HTTP_SERVICE_UNAVAILABLE, "text/plain", SCHEDULER_STALLED "\n")
               : text_page(MHD_HTTP_OK, "text/plain", "ok\n");
}

static struct page metrics_page(struct tidegate *library)
{
    char *text = tidegate_metrics_text(library);
    struct page page = {0};

    if (text)
        page = text_page(MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text);
    free(text);
    return page;
}

static struct page op_page(struct tidegate_dispatcher *dispatcher, const char *op,
                           const struct capture *body)
{
    (void)tidegate_dispatch_json(dispatcher, op, body->length ? body->bytes : "{}",
                                 body->length ? body->length : 2, NULL);
    struct tidegate_response response = tidegate_answer_json(dispatcher);

    return page_of(tidegate_http_status(response.code), json_type, response);
}

static struct page pace_page(struct http_listener *listener, const struct capture *body)
{
    if (!scheduler_hold_ticks(listener->scheduler))
        return refusal_page(listener->dispatcher, &ticks_stopped);
    struct page page = op_page(listener->dispatcher, "pace", body);

    scheduler_release_ticks(listener->scheduler);
    return page;
}

static struct connection *tracked(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void answer_on_worker(void *context)
{
    struct exchange *exchange = context;
    struct tidegate *library = exchange->listener->scheduler->library;
    const char *op = under(exchange->path, "/v1/");
    struct tidegate_dispatcher *dispatcher =
        op ? tidegate_dispatcher_open(library, &exchange->listener->options, NULL) : NULL;

    if (!op)
        exchange->page = metrics_page(library);
    else if (dispatcher)
        exchange->page = op_page(dispatcher, op, &exchange->body);
    tidegate_dispatcher_close(dispatcher);
    exchange->refusal = exchange->page.response ? NULL : &out_of_memory;
    /* An operator who has the answer finds the request in the log. */
    serve_log_flush();
    MHD_resume_connection(exchange->connection);
}

/* on_request is called again once the exchange has a page or a refusal. */
static enum MHD_Result hand_to_worker(struct http_listener *listener,
                                      struct MHD_Connection *connection, const char *path,
                                      void **state)
{
    struct exchange *exchange = *state == &bare_exchange ? calloc(1, sizeof *exchange) : *state;

    if (!exchange)
        return refuse(listener, connection, &out_of_memory);
    *state = exchange;
    exchange->work = (struct work){answer_on_worker, exchange};
    exchange->listener = listener;
    exchange->connection = connection;
    exchange->path = path;
    connections_hold(&listener->connections, tracked(connection));
    MHD_suspend_connection(connection);
    if (!work_queue_add(&listener->workers, &exchange->work)) {
        exchange->refusal = &no_worker;
        MHD_resume_connection(connection);
    }
    return MHD_YES;
}

/* What may wait for the disk goes to a worker. That includes /metrics, which takes the lock of each
 * gate, held while it stores a decision. */
static enum MHD_Result answer(struct http_listener *listener, struct MHD_Connection *connection,
                              const char *path, void **state)
{
    struct exchange *exchange = *state;
    struct page page = exchange->page;

    if (page.response)
        exchange->page.response = NULL;
    else if (freno_serves(path))
        page = check_page(listener, path);
    else if (!strcmp(path, pace_path))
        page = pace_page(listener, &exchange->body);
    else if (!strcmp(path, "/healthz") ||
             (!strcmp(path, "/metrics") && scheduler_is_stalled(listener->scheduler)))
        page = health_page(listener->scheduler);
    else if (!strcmp(path, "/v1/tick") || !strcmp(path, "/v1/route"))
        page = op_page(listener->dispatcher, under(path, "/v1/"), &exchange->body);
    else
        return hand_to_worker(listener, connection, path, state);
    return send_page(connection, page);
}

static void drop_body(struct http_listener *listener, struct exchange *exchange)
{
    listener->buffered_bytes -= exchange->body.length;
    free(exchange->body.bytes);
    exchange->body = (struct capture){0};
}

static enum MHD_Result receive(struct http_listener *listener, struct exchange *exchange,
                               const char *bytes, size_t length)
{
    exchange->received += length;
    if (!exchange->refusal && exchange->body.most) {
        size_t before = exchange->body.length;

        capture_append(&exchange->body, bytes, length);
        listener->buffered_bytes += exchange->body.length - before;
        if (exchange->body.overflowed)
            exchange->refusal =
                exchange->body.most == PACE_BYTES_MAX ? &pace_too_large : &too_large;
        else if (listener->buffered_bytes > BUFFERED_BYTES_MAX)
            exchange->refusal = &too_many_bodies;
        if (exchange->refusal)
            drop_body(listener, exchange);
    }
    return exchange->received > DRAINED_BYTES_MAX ? MHD_NO : MHD_YES;
}

static enum MHD_Result begin_exchange(struct http_listener *listener,
                                      struct MHD_Connection *connection, const char *path,
                                      const char *method, void **state)
{
    const char *announced = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    int64_t length = 0;

    *state = &bare_exchange;
    if (!announced && !header(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return MHD_YES;
    if (announced && integer_parse(announced, &length))
        length = INT64_MAX;

    const struct refusal *refusal = admit(listener, connection, path, method);
    bool is_pace = !strcmp(path, pace_path);
    size_t most = is_pace ? PACE_BYTES_MAX : TIDEGATE_REQUEST_BYTES_MAX;
    if (!refusal && length > (int64_t)most)
        refusal = is_pace ? &pace_too_large : &too_large;
    if (refusal && (length > DRAINED_BYTES_MAX || header(connection, MHD_HTTP_HEADER_EXPECT)))
        return refuse(listener, connection, refusal);

    struct exchange *exchange = malloc(sizeof *exchange);
    if (!exchange)
        return refuse(listener, connection, &out_of_memory);
    /* The open paths keep no body, so they cannot be used to fill memory. */
    *exchange = (struct exchange){refusal, 0, {.most = under(path, "/v1/") ? most : 0}};
    *state = exchange;
    return MHD_YES;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *bytes, size_t *length, void **state)
{
    struct http_listener *listener = context;
    struct exchange *exchange = *state;
    size_t arrived = *length;

    (void)version;
    connections_touch(&listener->connections, tracked(connection));
    if (!exchange)
        return begin_exchange(listener, connection, path, method, state);
    *length = 0;
    if (arrived)
        return exchange != &bare_exchange ? receive(listener, exchange, bytes, arrived) : MHD_NO;

    const struct refusal *refusal =
        exchange == &bare_exchange ? admit(listener, connection, path, method) : exchange->refusal;
    return refusal ? refuse(listener, connection, refusal)
                   : answer(listener, connection, path, state);
}

static void on_request_end(void *listener, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode how)
{
    struct exchange *exchange = *state;

    (void)connection, (void)how;
    *state = NULL;
    if (!exchange || exchange == &bare_exchange)
        return;
    drop_body(listener, exchange);
    if (exchange->page.response)
        MHD_destroy_response(exchange->page.response);
    free(exchange);
}

static void on_connection(void *connections, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *state = connections_add(
            connections,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        connections_remove(connections, *state);
}

bool http_start(struct http_listener *listener, int descriptor, size_t connections_max,
                struct tidegate_error *error)
{
    const unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_TURBO | MHD_ALLOW_SUSPEND_RESUME;

    connections_start(&listener->connections, connections_max);
    work_queue_open(&listener->workers, WORKERS_MAX);
    listener->dispatcher =
        tidegate_dispatcher_open(listener->scheduler->library, &listener->options, NULL);
    listener->check_answer = tidegate_writer_open();
    if (listener->dispatcher && listener->check_answer)
        listener->daemon = MHD_start_daemon(
            flags, 0, NULL, NULL, on_request, listener, MHD_OPTION_LISTEN_SOCKET, descriptor,
            MHD_OPTION_CONNECTION_LIMIT, (unsigned)connections_max + CONNECTIONS_CLOSING_MAX,
            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS_MAX,
            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES_MAX,
            MHD_OPTION_NOTIFY_COMPLETED, on_request_end, listener, MHD_OPTION_NOTIFY_CONNECTION,
            on_connection, &listener->connections, MHD_OPTION_END);
    if (!listener->daemon)
        error_format(error, TIDEGATE_BUSY, "cannot start the HTTP server: %m");
    return listener->daemon != NULL;
}

void http_stop(struct http_listener *listener)
{
    if (listener->daemon) {
        /* libmicrohttpd cannot stop while a connection is set aside. */
        work_queue_close(&listener->workers);
        MHD_stop_daemon(listener->daemon);
    }
    tidegate_dispatcher_close(listener->dispatcher);
    tidegate_writer_close(listener->check_answer);
}
