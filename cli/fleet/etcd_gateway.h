/* Carries requests to etcd: it chooses the node, keeps connections and logs in. Thread-safe. */
#ifndef CLI_FLEET_ETCD_GATEWAY_H
#define CLI_FLEET_ETCD_GATEWAY_H

#include "fleet/etcd_access.h"
#include "io/capture.h"
#include "requests/json_tree.h"

struct gateway;

struct gateway_request {
    const char *path;
    const char *json;    /* NULL to get a page of text */
    int64_t timeout_ms;  /* a login, and the request's second try after it, take more */
    const char *purpose; /* ends "the user may not ..." */
    /* If set, no other is asked, and nothing that the request finds out affects later ones. */
    const struct etcd_url *only_node;

    /* Results, until gateway_request_free. */
    const struct json *answer;
    struct capture body;
    struct arena arena;
    struct etcd_url node; /* the last that was asked */
};

/* NULL means no memory. */
struct gateway *gateway_open(const struct etcd_access *);
/* Connects and logs in anew, so that a wrong certificate or password shows at once. */
void gateway_reconfigure(struct gateway *, const struct etcd_access *);
void gateway_close(struct gateway *);

/* A message names the node. The codes are those of etcd.h. */
int gateway_send(struct gateway *, struct gateway_request *, struct tidegate_error *);
void gateway_request_free(struct gateway_request *);

struct etcd_nodes gateway_nodes(struct gateway *);
struct history_limits gateway_history_limits(struct gateway *);
uint64_t gateway_request_count(const struct gateway *);
uint64_t gateway_failure_count(const struct gateway *);

#endif
