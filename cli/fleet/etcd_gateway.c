/* A call works on its own copy of the shared state, so no lock is held while it waits for etcd. It
 * writes back what it has learned, unless a reload came in between.
 *
 * It logs in only when etcd asks. That one rule covers the first request, a token that has expired,
 * a restart of etcd, and logins being turned on or off. */
#include "fleet/etcd_gateway.h"

#include "fleet/etcd_answer.h"
#include "input/credentials.h"
#include "io/fetch.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <tidegate/host/writer.h>

enum {
    /* A leader reads every member's report and shares: this is 32 KiB for each of 1,000. */
    ANSWER_BYTES_MAX = 32 << 20,
    TOKEN_BYTES_MAX = 4096,
    IDLE_CONNECTIONS_MAX = 4,
    /* etcd checks a password with bcrypt, which is slow by design. */
    LOGIN_TIMEOUT_MS = 3000,
    LOGIN_RETRY_MS = 2000,
    /* A token names a position in etcd's log, and a node waits until it has got that far. So after
     * a restore from a backup, an old token gets no answer at all. */
    TIMEOUTS_PER_TOKEN = 3,
    HTTP_OK = 200,
};

struct session {
    uint64_t generation;
    struct etcd_access access; /* with the nodes in this member's own order */
    size_t node;
    char token[TOKEN_BYTES_MAX + 1];
    int64_t no_login_until;
    struct tidegate_error login_refusal;
};

struct gateway {
    _Atomic uint64_t requests;
    _Atomic uint64_t failures;

    pthread_mutex_t lock; /* guards the rest; no other is taken under it */
    struct session session;
    unsigned timeouts; /* in a row */
    size_t idle_count;
    struct fetch_connection idle[IDLE_CONNECTIONS_MAX];
};

struct call {
    struct gateway *gateway;
    struct session session;
    struct fetch_connection connection;
    bool is_logging_in;
    bool tried_login;
    bool timed_out;
};

/* Members then spread over the nodes, and so do those whose node fails. */
static void shuffle_nodes(struct etcd_access *access)
{
    uint32_t draws[ETCD_NODES_MAX] = {0};

    if (getrandom(draws, sizeof draws, GRND_NONBLOCK) < 0)
        return;
    for (size_t index = 1; index < access->node_count; index++) {
        struct etcd_url *other = &access->nodes[draws[index] % (index + 1)];
        const struct etcd_url node = access->nodes[index];

        access->nodes[index] = *other;
        *other = node;
    }
}

static void disconnect_idle(struct gateway *gateway)
{
    while (gateway->idle_count)
        fetch_disconnect(&gateway->idle[--gateway->idle_count]);
}

void gateway_reconfigure(struct gateway *gateway, const struct etcd_access *access)
{
    struct session *session = &gateway->session;

    pthread_mutex_lock(&gateway->lock);
    const struct etcd_url in_use = session->access.nodes[session->node];
    *session = (struct session){.generation = session->generation + 1, .access = *access};
    shuffle_nodes(&session->access);
    for (size_t index = 0; index < access->node_count; index++)
        if (!strcmp(session->access.nodes[index].text, in_use.text))
            session->node = index;
    disconnect_idle(gateway);
    pthread_mutex_unlock(&gateway->lock);
}

struct gateway *gateway_open(const struct etcd_access *access)
{
    struct gateway *gateway = calloc(1, sizeof *gateway);

    if (gateway) {
        pthread_mutex_init(&gateway->lock, NULL);
        gateway_reconfigure(gateway, access);
    }
    return gateway;
}

void gateway_close(struct gateway *gateway)
{
    disconnect_idle(gateway);
    pthread_mutex_destroy(&gateway->lock);
    free(gateway);
}

void gateway_request_free(struct gateway_request *request)
{
    free(request->body.bytes);
    request->body = (struct capture){0};
    request->answer = NULL;
    arena_free(&request->arena);
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

static enum etcd_outcome ask_node(struct call *call, struct gateway_request *request,
                                  int64_t timeout_ms, bool has_others, struct tidegate_error *cause)
{
    const struct session *session = &call->session;
    char url[2 * ETCD_URL_MAX];
    char authorization[sizeof "Authorization: " + TOKEN_BYTES_MAX];
    /* With the second, a node that has no leader says so at once. */
    const char *headers[] = {"Content-Type: application/json", "Grpc-Metadata-hasleader: true",
                             "Expect:", *session->token ? authorization : NULL, NULL};
    struct fetch fetch = {
        .url = url,
        .timeout_ms = timeout_ms,
        .connect_timeout_ms = has_others ? timeout_ms / 2 : 0,
        .connection = &call->connection,
        .headers = headers,
        .post = request->json,
        .ca_file = unless_empty(session->access.ca_file),
        .cert_file = unless_empty(session->access.cert_file),
        .key_file = unless_empty(session->access.key_file),
        .body = &request->body,
    };

    gateway_request_free(request);
    request->body.most = ANSWER_BYTES_MAX;
    request->node = session->access.nodes[session->node];
    snprintf(url, sizeof url, "%s%s", request->node.text, request->path);
    snprintf(authorization, sizeof authorization, "Authorization: %s", session->token);
    bool answered = fetch_run(&fetch, cause);
    call->timed_out = fetch.timed_out && fetch.was_sent;
    if (!answered && fetch.was_sent && !fetch.timed_out && !fetch.status && !request->node.uses_tls)
        error_prefix(cause, "it has stopped, or it wants https:// rather than plain HTTP: ");
    if (!answered)
        return fetch.was_sent ? OUTCOME_UNKNOWN : OUTCOME_UNREACHED;
    if (request->json)
        return etcd_answer_read(fetch.status, &request->body,
                                call->is_logging_in ? NULL : session->token, &request->arena,
                                &request->answer, cause);
    error_format(cause, TIDEGATE_BUSY, "%s was answered with HTTP %ld", request->path,
                 fetch.status);
    return fetch.status == HTTP_OK ? OUTCOME_DONE : OUTCOME_REFUSED;
}

static bool calls_for_login(const struct call *call, enum etcd_outcome outcome)
{
    return *call->session.access.user && !call->tried_login &&
           (outcome == OUTCOME_NEEDS_LOGIN || (outcome == OUTCOME_DENIED && !*call->session.token));
}

/* Tries the nodes in turn for as long as that is safe. A failure lists each one's cause. */
static enum etcd_outcome ask(struct call *call, struct gateway_request *request,
                             struct tidegate_error *error)
{
    struct session *session = &call->session;
    int64_t deadline = monotonic_ms() + request->timeout_ms;
    int64_t left_ms = request->timeout_ms;
    size_t untried = session->access.node_count;
    struct tidegate_error earlier = {0};
    enum etcd_outcome outcome;

    do {
        outcome = ask_node(call, request, left_ms, --untried > 0, error);
        call->gateway->requests++;
        if (outcome == OUTCOME_DONE || calls_for_login(call, outcome))
            break;
        call->gateway->failures++;
        if (outcome == OUTCOME_DENIED)
            error_format(error, TIDEGATE_BUSY, "the user \"%s\" has no permission to %s",
                         session->access.user, request->purpose);
        error_prefix(error, "%s%setcd at %s: ", earlier.message, earlier.code ? "; " : "",
                     request->node.text);
        earlier = *error;
        if (outcome == OUTCOME_UNREACHED || outcome == OUTCOME_UNKNOWN)
            session->node = (session->node + 1) % session->access.node_count;
        left_ms = deadline - monotonic_ms();
    } while (outcome == OUTCOME_UNREACHED && untried && left_ms > 0);
    return outcome;
}

static enum etcd_outcome keep_token(struct session *session, const struct gateway_request *login,
                                    struct tidegate_error *error)
{
    const struct json *token = json_member(login->answer, "token");
    size_t length = token && token->type == JSON_STRING ? token_length(token->text) : 0;

    if (!length || token->text[length] || length > TOKEN_BYTES_MAX) {
        error_format(error, TIDEGATE_BUSY, "etcd at %s: its token is malformed", login->node.text);
        return OUTCOME_REFUSED;
    }
    memcpy(session->token, token->text, length + 1);
    return OUTCOME_DONE;
}

static enum etcd_outcome send_password(struct call *call, struct tidegate_error *error)
{
    const struct etcd_access *access = &call->session.access;
    struct gateway_request login = {"/v3/auth/authenticate", NULL, LOGIN_TIMEOUT_MS, "log in"};
    struct password password;

    if (!password_read(access->password_file, &password, error))
        return OUTCOME_REFUSED;
    struct tidegate_writer *out = tidegate_writer_open();
    if (out) {
        tidegate_write_text(out, "name", access->user);
        tidegate_write_text(out, "password", password.text);
        login.json = tidegate_writer_json(out);
    }
    (void)error_no_memory(error);
    call->is_logging_in = true;
    enum etcd_outcome outcome = login.json ? ask(call, &login, error) : OUTCOME_UNREACHED;
    call->is_logging_in = false;
    if (outcome == OUTCOME_DONE)
        outcome = keep_token(&call->session, &login, error);
    gateway_request_free(&login);
    tidegate_writer_close(out);
    return outcome == OUTCOME_LOGINS_ARE_OFF ? OUTCOME_DONE : outcome;
}

static enum etcd_outcome log_in(struct call *call, struct tidegate_error *error)
{
    struct session *session = &call->session;

    call->tried_login = true;
    *session->token = '\0';
    if (monotonic_ms() < session->no_login_until) {
        call->gateway->failures++;
        *error = session->login_refusal;
        return OUTCOME_REFUSED;
    }
    enum etcd_outcome outcome = send_password(call, error);
    if (outcome != OUTCOME_DONE)
        error_prefix(error, "cannot log in as \"%s\": ", session->access.user);
    if (outcome == OUTCOME_REFUSED) {
        session->no_login_until = monotonic_ms() + LOGIN_RETRY_MS;
        session->login_refusal = *error;
    }
    return outcome;
}

static void begin(struct call *call, const struct etcd_url *only_node)
{
    struct gateway *gateway = call->gateway;

    pthread_mutex_lock(&gateway->lock);
    call->session = gateway->session;
    if (only_node) {
        call->session.generation = 0; /* so that it is not written back */
        call->session.access.nodes[0] = *only_node;
        call->session.access.node_count = 1;
        call->session.node = 0;
    } else if (gateway->idle_count) {
        call->connection = gateway->idle[--gateway->idle_count];
    }
    pthread_mutex_unlock(&gateway->lock);
}

static void write_back(struct call *call, size_t first_node)
{
    struct gateway *gateway = call->gateway;
    struct session *shared = &gateway->session;

    /* Otherwise another call has moved on, and may have found a node that answers. */
    if (shared->node == first_node)
        shared->node = call->session.node;
    if (call->tried_login) {
        memcpy(shared->token, call->session.token, sizeof shared->token);
        shared->no_login_until = call->session.no_login_until;
        shared->login_refusal = call->session.login_refusal;
    }
    gateway->timeouts = call->timed_out ? gateway->timeouts + 1 : 0;
    if (gateway->timeouts >= TIMEOUTS_PER_TOKEN)
        *shared->token = '\0';
    if (call->connection.curl && gateway->idle_count < IDLE_CONNECTIONS_MAX) {
        gateway->idle[gateway->idle_count++] = call->connection;
        call->connection = (struct fetch_connection){0};
    }
}

static void finish(struct call *call, size_t first_node)
{
    struct gateway *gateway = call->gateway;

    pthread_mutex_lock(&gateway->lock);
    if (gateway->session.generation == call->session.generation)
        write_back(call, first_node);
    pthread_mutex_unlock(&gateway->lock);
    fetch_disconnect(&call->connection);
}

static int code_of(enum etcd_outcome outcome)
{
    switch (outcome) {
    case OUTCOME_DONE:
        return TIDEGATE_OK;
    case OUTCOME_UNKNOWN:
    case OUTCOME_UNREACHED:
        return TIDEGATE_BUSY;
    case OUTCOME_NO_LEASE:
        return TIDEGATE_NOT_FOUND;
    case OUTCOME_COMPACTED:
        return TIDEGATE_CONFLICT;
    case OUTCOME_TOO_LARGE:
        return TIDEGATE_TOO_LARGE;
    default:
        return TIDEGATE_STORE_FAILED;
    }
}

int gateway_send(struct gateway *gateway, struct gateway_request *request,
                 struct tidegate_error *error)
{
    struct call call = {.gateway = gateway};
    struct tidegate_error fault = {0};

    begin(&call, request->only_node);
    size_t first_node = call.session.node;
    enum etcd_outcome outcome = ask(&call, request, &fault);
    if (calls_for_login(&call, outcome)) {
        outcome = log_in(&call, &fault);
        if (outcome == OUTCOME_DONE)
            outcome = ask(&call, request, &fault);
    }
    finish(&call, first_node);
    fault.code = code_of(outcome);
    if (fault.code && error)
        *error = fault;
    return fault.code;
}

struct etcd_nodes gateway_nodes(struct gateway *gateway)
{
    struct etcd_nodes nodes;

    pthread_mutex_lock(&gateway->lock);
    nodes.count = gateway->session.access.node_count;
    memcpy(nodes.urls, gateway->session.access.nodes, sizeof nodes.urls);
    pthread_mutex_unlock(&gateway->lock);
    return nodes;
}

struct history_limits gateway_history_limits(struct gateway *gateway)
{
    pthread_mutex_lock(&gateway->lock);
    const struct history_limits limits = gateway->session.access.history;
    pthread_mutex_unlock(&gateway->lock);
    return limits;
}

uint64_t gateway_request_count(const struct gateway *gateway)
{
    return gateway->requests;
}

uint64_t gateway_failure_count(const struct gateway *gateway)
{
    return gateway->failures;
}
