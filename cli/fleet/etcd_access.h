/* The settings of a fleet that a reload may change. They hold no pointer and no secret. */
#ifndef CLI_FLEET_ETCD_ACCESS_H
#define CLI_FLEET_ETCD_ACCESS_H

#include "fleet/etcd_url.h"

#include <limits.h>

enum {
    ETCD_NODES_MAX = 16
};

struct history_limits {
    int64_t compact_at_bytes; /* 0 for never */
    int64_t keep_ms;
};

/* A text is empty if its key is unset. */
struct etcd_nodes {
    size_t count;
    struct etcd_url urls[ETCD_NODES_MAX];
};

struct etcd_access {
    size_t node_count;
    struct etcd_url nodes[ETCD_NODES_MAX];
    char ca_file[PATH_MAX];
    char cert_file[PATH_MAX];
    char key_file[PATH_MAX];
    char user[TIDEGATE_ID_MAX + 1];
    char password_file[PATH_MAX];
    struct history_limits history;
};

#endif
