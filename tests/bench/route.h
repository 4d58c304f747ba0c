/* One routing job, for tidegate and for the baselines that it is timed against. */
#ifndef BENCH_ROUTE_H
#define BENCH_ROUTE_H

#include "bench.h"

enum attribute {
    SCALABLE,
    URL,
    TOPIC,
    TENANT,
    ATTRIBUTE_COUNT,
};

/* Where a request ends up. The first four are backends. */
enum ending {
    V4,
    V5,
    BLUE,
    GREEN,
    REJECTED,
    ENDING_COUNT,
};

struct request {
    struct tidegate_text values[ATTRIBUTE_COUNT]; /* each is also a C string */
};

/* Too many, in too random an order, for a branch predictor to learn. */
enum {
    REQUEST_COUNT = 1 << 16
};

struct routing_job {
    const struct request *const *requests;
    void *router;
    long endings[ENDING_COUNT]; /* of the last round */
};

/* Each runs one round of a job, by the eight rules in route.c. */
void route_naively(void *context);
void route_in_lua_by_stack(void *job);
void route_in_lua_by_ffi(void *job);

/* The `router` for the last two. */
void *lua_router_open(void);
void lua_router_close(void *router);

#endif
