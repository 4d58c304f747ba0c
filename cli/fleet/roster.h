/* The members of a fleet, as their reports in etcd describe them. */
#ifndef CLI_FLEET_ROSTER_H
#define CLI_FLEET_ROSTER_H

#include "fleet/etcd.h"
#include "requests/json_tree.h"

struct member {
    int64_t lease;
    const char *name;
    const char *process; /* the same through all of one daemon's leases */
    const char *digest;  /* of its settings */
    int64_t applied;     /* it has applied every control up to this revision */
    const struct json *monitors;
};

struct roster {
    size_t count;
    struct member *members; /* in the order of their keys */
};

/* From the pairs under KEY_MEMBERS. */
int roster_parse(struct arena *, struct etcd_pairs, struct roster *, struct tidegate_error *);
/* Asks etcd. */
int roster_read(struct etcd *, struct arena *, struct roster *, struct tidegate_error *);

/* NULL if there is none. */
const struct member *roster_find(const struct roster *, int64_t lease);

/* The digest that most members have. */
const char *roster_usual_digest(const struct roster *, struct arena *);

#endif
