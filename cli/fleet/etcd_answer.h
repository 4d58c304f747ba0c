/* What an answer from etcd's gateway means. */
#ifndef CLI_FLEET_ETCD_ANSWER_H
#define CLI_FLEET_ETCD_ANSWER_H

#include "io/capture.h"
#include "requests/json_tree.h"

enum etcd_outcome {
    OUTCOME_DONE,
    /* It may or may not have been carried out. */
    OUTCOME_UNKNOWN,
    /* After any of the rest, it was not. */
    OUTCOME_UNREACHED, /* another node may do better */
    OUTCOME_NEEDS_LOGIN,
    OUTCOME_LOGINS_ARE_OFF,
    OUTCOME_DENIED,
    OUTCOME_NO_LEASE,
    OUTCOME_COMPACTED,
    OUTCOME_TOO_LARGE,
    OUTCOME_REFUSED,
};

/* With OUTCOME_DONE it gives the JSON object, which lives in `arena`, and otherwise the cause. A
 * server's own words are quoted only if they lack `secret`, and never if that is NULL. */
enum etcd_outcome etcd_answer_read(long status, const struct capture *body, const char *secret,
                                   struct arena *, const struct json **answer,
                                   struct tidegate_error *cause);

/* etcd gives an integer as a string, and leaves out a zero. False if it is malformed. */
bool etcd_answer_integer(const struct json *object, const char *key, int64_t *value);

#endif
