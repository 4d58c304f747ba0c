/* What a router is told of requests and backends. Shared by hosts and policies. */
#ifndef TIDEGATE_ROUTER_H
#define TIDEGATE_ROUTER_H

#include <tidegate/base.h>

/* Per router. */
#define TIDEGATE_BACKENDS_MAX 1024
#define TIDEGATE_ATTRIBUTES_MAX 64
#define TIDEGATE_MILESTONES_MAX 1024

/* The longest text of a rejecting rule, in bytes. */
#define TIDEGATE_REJECTION_MAX 511

/* Closed. */
enum tidegate_backend_state {
    TIDEGATE_BACKEND_READY,
    /* These queue. */
    TIDEGATE_BACKEND_UNINITIALIZED,
    TIDEGATE_BACKEND_CONNECTING,
    /* These reject. */
    TIDEGATE_BACKEND_FAILED,
    TIDEGATE_BACKEND_CLOSING,
    TIDEGATE_BACKEND_CLOSED,
};

/* An attribute's value: any bytes, with no terminator needed. An empty one is absent, and a
 * policy gets it zeroed. */
struct tidegate_text {
    const char *bytes;
    size_t length;
};

#endif
