/* A client of etcd's JSON gateway, for one fleet. Every call is thread-safe.
 *
 * Keys are relative to the fleet's prefix, and keys and values are text. A call goes to the node
 * that last answered. If that node cannot be connected to or has no leader, the call goes on to the
 * next. After any other failure it is the next call that does, because the request may yet be
 * carried out. Every read is linearizable. */
#ifndef CLI_FLEET_ETCD_H
#define CLI_FLEET_ETCD_H

#include "fleet/settings.h"
#include "util/arena.h"

#include <tidegate/base.h>

enum {
    /* In one branch of a transaction. etcd's default limit is 128. */
    ETCD_OPS_MAX = 120
};

struct etcd;

struct etcd_pair {
    const char *key;
    const char *value;
    int64_t create_revision;
    int64_t mod_revision;
    int64_t lease;
};

/* In the order of their keys. */
struct etcd_pairs {
    size_t count;
    const struct etcd_pair *items;
};

/* Holds if the key was last written at `revision`. A key that is absent has revision 0. */
struct etcd_compare {
    const char *key;
    int64_t revision;
};

enum etcd_verb {
    ETCD_GET,
    ETCD_GET_PREFIX,
    ETCD_PUT,
    ETCD_DELETE,
};

struct etcd_op {
    enum etcd_verb verb;
    const char *key;
    const char *value;        /* to put */
    int64_t lease;            /* to put it under; 0 for none */
    int64_t min_mod_revision; /* a get leaves out what was last written before this */
    struct etcd_pairs found;  /* the result of a get */
};

struct etcd_txn {
    const struct etcd_compare *compares;
    size_t compare_count;
    struct etcd_op *ops; /* if every comparison holds */
    size_t op_count;
    struct etcd_op *else_ops;
    size_t else_count;
    int64_t timeout_ms;          /* 0 for the usual */
    const struct etcd_url *node; /* the only one to ask, or NULL */

    /* Results. */
    bool succeeded;
    int64_t revision;
};

/* Copies what it needs, and does not connect. NULL means no memory. */
struct etcd *etcd_open(const struct fleet_plan *);
/* Later calls use this plan's nodes, certificates and login. It copies them. */
void etcd_reconfigure(struct etcd *, const struct fleet_plan *);
/* Accepts NULL. */
void etcd_close(struct etcd *);

/* What it finds lives in `arena`. It fails with TIDEGATE_NOT_FOUND if a put names a lease that has
 * ended, and with TIDEGATE_BUSY if etcd gave no answer, in which case it may or may not apply.
 * After any other failure it has not applied, unless memory ran out. */
int etcd_run(struct etcd *, struct arena *, struct etcd_txn *, struct tidegate_error *);

/* `granted_ms` may be more than was asked for. */
int etcd_lease_grant(struct etcd *, int64_t ttl_ms, int64_t *lease, int64_t *granted_ms,
                     struct tidegate_error *);
/* It fails with TIDEGATE_NOT_FOUND if the lease has ended. */
int etcd_lease_renew(struct etcd *, int64_t lease, int64_t *granted_ms, struct tidegate_error *);
/* No less than is left of it, and 0 if it has ended. */
int etcd_lease_time_left(struct etcd *, int64_t lease, int64_t *left_ms, struct tidegate_error *);
int etcd_lease_revoke(struct etcd *, int64_t lease, struct tidegate_error *);

/* Those of the file in force. */
struct etcd_nodes etcd_nodes(struct etcd *);

/* The settings in force for compaction. */
struct history_limits etcd_history_limits(struct etcd *);
/* Of the whole database, which others may share. */
int etcd_bytes_in_use(struct etcd *, double *bytes, struct tidegate_error *);
/* Drops every key's history before `revision`. TIDEGATE_CONFLICT means that it was already gone. */
int etcd_compact(struct etcd *, int64_t revision, struct tidegate_error *);

/* The requests sent so far, and how many of them failed. */
uint64_t etcd_request_count(const struct etcd *);
uint64_t etcd_failure_count(const struct etcd *);

/* NULL if there is none. */
const struct etcd_pair *etcd_find(struct etcd_pairs, const char *key);
/* Those whose keys start with `prefix`. */
struct etcd_pairs etcd_under(struct etcd_pairs, const char *prefix);

#endif
