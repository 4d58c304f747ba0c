#include "control.h"

#include "page.h"
#include "worker.h"

enum {
    BODY_BYTES_MAX = 16 << 10
};

struct refusal {
    ngx_uint_t status;
    const char *code;
    const char *message;
};

static const struct refusal not_listed = {NGX_HTTP_FORBIDDEN, "forbidden",
                                          "tidegate_control does not list this client's address"};
static const struct refusal not_direct = {
    NGX_HTTP_FORBIDDEN, "forbidden", "a request from a web page, or a subrequest, is not taken"};
static const struct refusal needs_post = {NGX_HTTP_NOT_ALLOWED, "bad_request",
                                          "this path takes POST"};
static const struct refusal no_such_op = {
    NGX_HTTP_NOT_FOUND, "not_found", "the path must end in /backend, /unpin, /status or /reload"};
static const struct refusal too_large = {NGX_HTTP_REQUEST_ENTITY_TOO_LARGE, "too_large",
                                         "a request is at most 16 KiB"};
static const struct refusal unreadable = {NGX_HTTP_INTERNAL_SERVER_ERROR, "host_failed",
                                          "nginx could not read the body back from its file"};

ngx_int_t control_serve_metrics(ngx_http_request_t *request)
{
    if (!(request->method & (NGX_HTTP_GET | NGX_HTTP_HEAD)))
        return page_add_header(request, "Allow", "GET, HEAD") ? NGX_HTTP_NOT_ALLOWED : NGX_ERROR;
    char *text = tidegate_metrics_text(worker_library());
    if (!text)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    ngx_int_t result = page_send(request, NGX_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                                 text, strlen(text));
    free(text);
    return result;
}

/* The path's last segment, if it is one of the ops that are taken here. */
static const char *find_op(const ngx_str_t *path)
{
    static const char *const endings[] = {"/backend", "/unpin", "/status", "/reload"};

    for (size_t index = 0; index < sizeof endings / sizeof *endings; index++) {
        size_t length = strlen(endings[index]);

        if (path->len >= length && !memcmp(path->data + path->len - length, endings[index], length))
            return endings[index] + 1;
    }
    return NULL;
}

/* A browser sends this with every POST, so no page that an operator opens can act for them. */
static bool has_origin(ngx_http_request_t *request)
{
    ngx_str_t name = ngx_string("http_origin");
    const ngx_http_variable_value_t *origin =
        ngx_http_get_variable(request, &name, ngx_hash_key(name.data, name.len));

    return !origin || !origin->not_found;
}

static const struct refusal *find_refusal(ngx_http_request_t *request)
{
    const struct location_conf *location = location_conf_of(request);

    if (ngx_cidr_match(request->connection->sockaddr, location->operators) != NGX_OK)
        return &not_listed;
    if (request != request->main || has_origin(request))
        return &not_direct;
    if (!find_op(&request->uri))
        return &no_such_op;
    if (request->method != NGX_HTTP_POST)
        return &needs_post;
    return request->headers_in.content_length_n > BODY_BYTES_MAX ? &too_large : NULL;
}

static void reply_warning(void *out, const char *warning)
{
    tidegate_write_text(out, NULL, warning);
}

static void extend_status(void *context, struct tidegate_writer *out)
{
    struct tidegate_status status = {.size = sizeof status};

    (void)tidegate_status(context, &status);
    tidegate_write_integer(out, "worker", ngx_pid);
    tidegate_write_array(out, "warnings");
    if (status.last_peek.code)
        reply_warning(out, status.last_peek.message);
    worker_each_warning(reply_warning, out);
    tidegate_write_end(out);
}

/* Sends the refusal if there is one, and otherwise the answer to the body. */
static ngx_int_t answer(ngx_http_request_t *request, const struct refusal *refusal,
                        const char *body, size_t length)
{
    struct tidegate *library = worker_library();
    const struct tidegate_dispatcher_options options = {
        .size = sizeof options,
        .keeps_time = true,
        .keeps_queues = true,
        .context = library,
        .extend_status = extend_status,
    };

    if (refusal == &needs_post && !page_add_header(request, "Allow", "POST"))
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    struct tidegate_dispatcher *dispatcher = tidegate_dispatcher_open(library, &options, NULL);
    if (!dispatcher)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    if (refusal)
        tidegate_answer_refuse(dispatcher, refusal->code, refusal->message);
    else
        (void)tidegate_dispatch_json(dispatcher, find_op(&request->uri), body, length, NULL);
    struct tidegate_response response = tidegate_answer_json(dispatcher);
    ngx_int_t result =
        page_send(request, refusal ? refusal->status : tidegate_http_status(response.code),
                  "application/json", response.text, response.length);
    tidegate_dispatcher_close(dispatcher);
    return result;
}

static const struct refusal *gather_body(const ngx_http_request_t *request, char *body,
                                         size_t *length)
{
    for (const ngx_chain_t *link = request->request_body->bufs; link; link = link->next) {
        const ngx_buf_t *part = link->buf;
        size_t size = (size_t)ngx_buf_size(part);

        if (size > BODY_BYTES_MAX - *length)
            return &too_large;
        if (ngx_buf_in_memory(part))
            memcpy(body + *length, part->pos, size);
        else if (size && ngx_read_file(part->file, (u_char *)body + *length, size,
                                       part->file_pos) != (ssize_t)size)
            return &unreadable;
        *length += size;
    }
    return NULL;
}

static void answer_body(ngx_http_request_t *request)
{
    char body[BODY_BYTES_MAX];
    size_t length = 0;
    const struct refusal *refusal =
        request->request_body ? gather_body(request, body, &length) : NULL;

    ngx_http_finalize_request(request, length ? answer(request, refusal, body, length)
                                              : answer(request, refusal, "{}", strlen("{}")));
}

ngx_int_t control_serve(ngx_http_request_t *request)
{
    const struct refusal *refusal = find_refusal(request);

    if (refusal)
        return answer(request, refusal, NULL, 0);
    ngx_int_t result = ngx_http_read_client_request_body(request, answer_body);
    return result >= NGX_HTTP_SPECIAL_RESPONSE ? result : NGX_DONE;
}
