#include "fleet/etcd_answer.h"

#include "util/error.h"
#include "util/number.h"

#include <string.h>

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
};

/* The gateway is a client of its own node, and shows it the node's own certificate. */
#define GATEWAY_CUT_OFF                                                                            \
    "its gateway cannot reach it: it is stopping, or it has --client-cert-auth and its own "       \
    "certificate is not valid for clientAuth"

/* etcd's own clients know its errors by their text too, since many share one status code. */
static const struct refusal {
    const char *text;
    enum etcd_outcome outcome;
    const char *cause;
} refusals[] = {
    {"etcdserver: no leader", OUTCOME_UNREACHED,
     "it has no leader: it is electing one, or cannot reach most of its cluster"},
    {"not supported for learner", OUTCOME_UNREACHED, "it is only a learner"},
    {"etcdserver: too many requests", OUTCOME_UNREACHED, "it is overloaded"},
    {"user name is empty", OUTCOME_NEEDS_LOGIN, "it wants a login; set user and password_file"},
    {"invalid auth token", OUTCOME_NEEDS_LOGIN, "it refused the token that it gave"},
    {"revision of auth store is old", OUTCOME_NEEDS_LOGIN, "its users or roles are changing"},
    {"revision in header is old", OUTCOME_NEEDS_LOGIN, "its users or roles are changing"},
    {"authentication is not enabled", OUTCOME_LOGINS_ARE_OFF, "it has no logins"},
    {"authentication failed", OUTCOME_REFUSED, "wrong user or password"},
    {"permission denied", OUTCOME_DENIED, "permission denied"},
    {"requested lease not found", OUTCOME_NO_LEASE, "the lease has ended"},
    {"required revision has been compacted", OUTCOME_COMPACTED, "that history is already gone"},
    {"required revision is a future revision", OUTCOME_REFUSED, "it has no such revision"},
    {"database space exceeded", OUTCOME_REFUSED,
     "it is out of space; run etcdctl's compact, defrag and alarm disarm"},
    {"request is too large", OUTCOME_TOO_LARGE, "the request is over its --max-request-bytes"},
    {"received message larger than max", OUTCOME_TOO_LARGE,
     "the request is over its --max-request-bytes"},
    {"too many operations", OUTCOME_TOO_LARGE, "the transaction is over its --max-txn-ops"},
    {"duplicate key given", OUTCOME_REFUSED, "a transaction writes one key twice"},
    {"connection closed", OUTCOME_UNKNOWN, GATEWAY_CUT_OFF},
    {"connection error", OUTCOME_UNKNOWN, GATEWAY_CUT_OFF},
};

static enum etcd_outcome read_refusal(const char *message, const char *secret,
                                      struct tidegate_error *cause)
{
    for (size_t index = 0; index < sizeof refusals / sizeof *refusals; index++) {
        if (strstr(message, refusals[index].text)) {
            error_format(cause, TIDEGATE_BUSY, "%s", refusals[index].cause);
            return refusals[index].outcome;
        }
    }
    bool may_quote = secret && !(*secret && strstr(message, secret));
    error_format(cause, TIDEGATE_BUSY, "%.200s", may_quote ? message : "the request failed");
    return OUTCOME_UNKNOWN;
}

/* For an answer that did not come from the gateway itself. */
static enum etcd_outcome read_other(long status, const char *text, struct tidegate_error *cause)
{
    if (status == HTTP_BAD_REQUEST && strstr(text, "CommonName of client")) {
        error_format(cause, TIDEGATE_BUSY,
                     "with logins on, its gateway refuses a client certificate that has a Common "
                     "Name; issue one with no CN");
        return OUTCOME_REFUSED;
    }
    if (status == HTTP_BAD_REQUEST && strstr(text, "HTTP request to an HTTPS server")) {
        error_format(cause, TIDEGATE_BUSY, "it wants https://");
        return OUTCOME_UNREACHED;
    }
    error_format(cause, TIDEGATE_BUSY,
                 "the answer (HTTP %ld) is not etcd's; give the client port of etcd 3.4 or later, "
                 "with enable-grpc-gateway on",
                 status);
    return OUTCOME_UNKNOWN;
}

enum etcd_outcome etcd_answer_read(long status, const struct capture *body, const char *secret,
                                   struct arena *arena, const struct json **answer,
                                   struct tidegate_error *cause)
{
    const char *text = capture_text(body);
    const struct json *root = NULL;

    if (json_parse(arena, text, body->length, &root, cause) == TIDEGATE_NO_MEMORY)
        return OUTCOME_UNKNOWN;
    /* A keep-alive is a stream, which wraps its answer or its error. */
    const struct json *result = json_member(root, "result");
    const struct json *message = json_member(json_member(root, "error"), "message");

    if (!message && json_member(root, "code"))
        message = json_member(root, "message");
    if (message && message->type == JSON_STRING)
        return read_refusal(message->text, secret, cause);
    *answer = result ? result : root;
    const struct json *header = json_member(*answer, "header");
    if (status == HTTP_OK && header && header->type == JSON_OBJECT)
        return OUTCOME_DONE;
    return read_other(status, text, cause);
}

bool etcd_answer_integer(const struct json *object, const char *key, int64_t *value)
{
    const struct json *member = json_member(object, key);

    *value = 0;
    return !member || (member->text && integer_parse(member->text, value) == NUMBER_OK);
}
