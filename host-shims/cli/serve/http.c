#include "serve/http.h"

#include "capture.h"
#include "error.h"
#include "number.h"
#include "reply.h"
#include "serve/freno.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    CONNECTIONS_MAX = 256,
    IDLE_SECONDS_MAX = 10,
    HEADER_BYTES_MAX = 32 << 10,
    BUFFERED_BYTES_MAX = 64 << 20,
    /* A client that is still sending would miss an early answer, so a refused body is read and
     * dropped, up to this much. */
    DRAINED_BYTES_MAX = 64 << 20,
};

static const char json_type[] = "application/json";

struct refusal {
    unsigned status;
    const char *code;
    const char *message;
    const char *header;
    const char *header_value;
};

static const struct refusal no_such_path = {
    MHD_HTTP_NOT_FOUND, "not_found",
    "the paths are POST /v1/OP, and GET /check/APP/TYPE/NAME, /metrics and /healthz"};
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
static const struct refusal too_large = {MHD_HTTP_CONTENT_TOO_LARGE, "too_large",
                                         "a request is at most 16 MiB"};
static const struct refusal too_many_bodies = {MHD_HTTP_TOO_MANY_REQUESTS, "busy",
                                               "too many large requests are arriving at once"};
static const struct refusal out_of_memory = {MHD_HTTP_INTERNAL_SERVER_ERROR, "no_memory",
                                             "out of memory"};

/* One request that has a body, between libmicrohttpd's calls. */
struct upload {
    const struct refusal *refusal;
    size_t received;
    struct capture body;
};

/* Stands for a request with no body, which needs no memory. */
static struct upload no_upload;

static enum MHD_Result send_page(struct MHD_Connection *connection, unsigned status,
                                 const char *type, struct response page,
                                 const struct refusal *refusal)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(page.length, (void *)page.text, MHD_RESPMEM_MUST_COPY);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    if (refusal && refusal->header)
        MHD_add_response_header(response, refusal->header, refusal->header_value);
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result refuse(struct http_listener *listener, struct MHD_Connection *connection,
                              const struct refusal *refusal)
{
    return send_page(connection, refusal->status, json_type,
                     dispatch_refusal(&listener->dispatcher, refusal->code, refusal->message),
                     refusal);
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

static const struct refusal *check_token(struct token_keeper *keeper, const char *authorization)
{
    pthread_mutex_lock(&keeper->lock);
    const struct refusal *refusal = compare_token(&keeper->token, authorization);
    pthread_mutex_unlock(&keeper->lock);
    return refusal;
}

static const struct refusal *admit(const struct http_listener *listener,
                                   struct MHD_Connection *connection, const char *path,
                                   const char *method)
{
    if (under(path, "/v1/")) {
        const struct refusal *refusal =
            listener->keeper
                ? check_token(listener->keeper, header(connection, MHD_HTTP_HEADER_AUTHORIZATION))
                : NULL;
        return refusal || !strcmp(method, MHD_HTTP_METHOD_POST) ? refusal : &needs_post;
    }
    if (!under(path, "/check/") && strcmp(path, "/metrics") != 0 && strcmp(path, "/healthz") != 0)
        return &no_such_path;
    bool reads = !strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD);
    return reads ? NULL : &needs_get;
}

static enum MHD_Result send_check(struct http_listener *listener, struct MHD_Connection *connection,
                                  const char *path)
{
    struct freno_answer answer = freno_check(listener->dispatcher.library, listener->ledger, path);
    yajl_gen out = dispatch_begin(&listener->dispatcher);

    reply_integer(out, "StatusCode", answer.status);
    reply_text(out, "Message", answer.message);
    reply_reading(out, "Value", answer.value);
    reply_reading(out, "Threshold", answer.threshold);
    return send_page(connection, answer.status, json_type, dispatch_end(&listener->dispatcher),
                     NULL);
}

static enum MHD_Result send_metrics(struct http_listener *listener,
                                    struct MHD_Connection *connection)
{
    char *text = tidegate_metrics_text(listener->dispatcher.library);

    if (!text)
        return refuse(listener, connection, &out_of_memory);
    enum MHD_Result queued =
        send_page(connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                  (struct response){.text = text, .length = strlen(text)}, NULL);
    free(text);
    return queued;
}

static enum MHD_Result answer(struct http_listener *listener, struct MHD_Connection *connection,
                              const char *path, const struct capture *body)
{
    const char *rest = under(path, "/check/");

    if (rest)
        return send_check(listener, connection, rest);
    rest = under(path, "/v1/");
    if (rest) {
        struct response response =
            dispatch(&listener->dispatcher, rest, body->length ? body->bytes : "{}",
                     body->length ? body->length : 2);
        return send_page(connection, dispatch_http_status(response.code), json_type, response,
                         NULL);
    }
    if (!strcmp(path, "/metrics"))
        return send_metrics(listener, connection);
    return send_page(connection, MHD_HTTP_OK, "text/plain", (struct response){0, "ok\n", 3}, NULL);
}

static void drop_body(struct http_listener *listener, struct upload *upload)
{
    listener->buffered_bytes -= upload->body.length;
    free(upload->body.bytes);
    upload->body = (struct capture){0};
}

static enum MHD_Result receive(struct http_listener *listener, struct upload *upload,
                               const char *bytes, size_t length)
{
    upload->received += length;
    if (!upload->refusal && upload->body.most) {
        size_t before = upload->body.length;

        capture_append(&upload->body, bytes, length);
        listener->buffered_bytes += upload->body.length - before;
        if (upload->body.overflowed)
            upload->refusal = &too_large;
        else if (listener->buffered_bytes > BUFFERED_BYTES_MAX)
            upload->refusal = &too_many_bodies;
        if (upload->refusal)
            drop_body(listener, upload);
    }
    return upload->received > DRAINED_BYTES_MAX ? MHD_NO : MHD_YES;
}

static enum MHD_Result begin_upload(struct http_listener *listener,
                                    struct MHD_Connection *connection, const char *path,
                                    const char *method, void **state)
{
    const char *announced = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    int64_t length = 0;

    *state = &no_upload;
    if (!announced && !header(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return MHD_YES;
    if (announced && integer_parse(announced, &length))
        length = INT64_MAX;

    const struct refusal *refusal = admit(listener, connection, path, method);
    if (!refusal && length > REQUEST_BYTES_MAX)
        refusal = &too_large;
    if (refusal && (length > DRAINED_BYTES_MAX || header(connection, MHD_HTTP_HEADER_EXPECT)))
        return refuse(listener, connection, refusal);

    struct upload *upload = malloc(sizeof *upload);
    if (!upload)
        return refuse(listener, connection, &out_of_memory);
    /* The open paths keep no body, so they cannot be used to fill memory. */
    *upload = (struct upload){refusal, 0, {.most = under(path, "/v1/") ? REQUEST_BYTES_MAX : 0}};
    *state = upload;
    return MHD_YES;
}

static enum MHD_Result on_request(void *listener, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *bytes, size_t *length, void **state)
{
    struct upload *upload = *state;
    size_t arrived = *length;

    (void)version;
    if (!upload)
        return begin_upload(listener, connection, path, method, state);
    *length = 0;
    if (arrived)
        return upload != &no_upload ? receive(listener, upload, bytes, arrived) : MHD_NO;

    const struct refusal *refusal =
        upload == &no_upload ? admit(listener, connection, path, method) : upload->refusal;
    return refusal ? refuse(listener, connection, refusal)
                   : answer(listener, connection, path, &upload->body);
}

static void on_request_end(void *listener, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode how)
{
    (void)connection, (void)how;
    if (*state && *state != &no_upload) {
        drop_body(listener, *state);
        free(*state);
    }
    *state = NULL;
}

bool http_start(struct http_listener *listener, int descriptor, struct tidegate_error *error)
{
    /* Without its own channel, a thread at the connection limit would not hear of a stop. */
    const unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_TURBO | MHD_USE_ITC;

    if (dispatcher_start(&listener->dispatcher))
        listener->daemon =
            MHD_start_daemon(flags, 0, NULL, NULL, on_request, listener, MHD_OPTION_LISTEN_SOCKET,
                             descriptor, MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
                             MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS_MAX,
                             MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES_MAX,
                             MHD_OPTION_NOTIFY_COMPLETED, on_request_end, listener, MHD_OPTION_END);
    if (!listener->daemon)
        error_format(error, TIDEGATE_BUSY, "cannot start the HTTP server: %m");
    return listener->daemon != NULL;
}

void http_stop(struct http_listener *listener)
{
    if (listener->daemon)
        MHD_stop_daemon(listener->daemon);
    dispatcher_stop(&listener->dispatcher);
}
