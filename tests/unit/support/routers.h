/* Calls on the router named r, whose requests have the attributes x, y and z. */
#ifndef SUPPORT_ROUTERS_H
#define SUPPORT_ROUTERS_H

#include <tidegate/host.h>

#define ROUTER(keys) "routers = { r = { " keys " }; };\n"
#define A_AND_B "backends = { a = {}; b = {}; };"
/* For install_policy("fallback", "fallback.so"). `a` is that backend's keys. */
#define A_THEN_B(a)                                                                                \
    "plugin = \"./fallback.so\";" ROUTER("backends = { a = { " a                                   \
                                         " }; b = {}; }; order = (\"a\", \"b\");")

enum {
    ROUTE_ATTRIBUTES = 3
};

struct routing {
    bool by_name; /* or else through `caller`, which knows the backends b and a, in that order */
    struct tidegate_router *router;
    struct tidegate_caller *caller;
    struct tidegate_route answer; /* the latest */
};

struct route_request {
    const char *x;
    const char *y;
    const char *z;
    const char *id;
    const char *pin;
    int64_t now;
};

extern struct routing routing;
extern const char *const route_attributes[ROUTE_ATTRIBUTES + 1];

/* The handles end with the library. */
void open_router(const char *name);
void start_router(const char *config);

/* For a group of tests. Returns 0. */
int route_by_name(void **state);

/* NULL gives an absent attribute. */
struct tidegate_text value_of(const char *given);

/* These leave a refusal in `host.error`. `ticket` may be NULL. */
int try_route_values(const struct tidegate_text *values, const struct tidegate_ticket *ticket);
int try_route(struct route_request);

/* "ROUTING[ BACKEND][ REASON]", valid until the next call. */
const char *answer_text(void);

/* The arguments after `expected` are members of a route_request. */
#define expect_route(expected, ...)                                                                \
    expect_route_at((expected), (struct route_request){__VA_ARGS__}, __LINE__)
void expect_route_at(const char *expected, struct route_request, int line);

/* These give "HOW ID BACKEND;" for each id, and leave a refusal in `host.error`. */
const char *sweep(int64_t now);
const char *set_backend(int64_t now, const char *backend, uint32_t state);

/* As an operator does. It leaves a refusal in `host.error`. */
int try_close_backend(const char *backend);

/* Gives whether there was such a pin. */
bool unpin(const char *pin);

/* Its `size` is 0 if the backend is not shown. */
struct tidegate_backend_status backend_status(const char *name);

/* Loads as PUPPET, with these calls as its router hook. They must outlive the test. */
struct tidegate_router_calls;
void install_router_puppet(const struct tidegate_router_calls *);

#endif
