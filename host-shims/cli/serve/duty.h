/* Turns a limit into the yes or no that freno's clients ask for.
 *
 * Such a client works flat out from a yes until it next asks, whether that is one batch or one
 * poll of a timer. So a yes is charged that time, and each client earns time at the share
 * limit / max_limit. Counting requests instead would never slow a client that polls. */
#ifndef SERVE_DUTY_H
#define SERVE_DUTY_H

#include <pthread.h>
#include <tidegate/base.h>

enum {
    DUTY_ACCOUNTS_MAX = 1024
};

struct duty_account {
    char monitor[TIDEGATE_NAME_MAX + 1];
    char app[TIDEGATE_NAME_MAX + 1];
    double asked_at;
    double gap;    /* its longest silence since its last batch began */
    double credit; /* seconds of work */
    double turn;   /* seconds since the first yes in this row */
    bool working;
};

struct duty_ledger {
    pthread_mutex_t lock;
    size_t count;
    struct duty_account accounts[DUTY_ACCOUNTS_MAX];
};

enum duty_verdict {
    DUTY_WORK,
    DUTY_WAIT,
    DUTY_TOO_MANY_APPS,
};

struct duty_request {
    const char *monitor;
    const char *app;
    double share; /* 0 records that the client was told to stop */
    bool overloaded;
    double now; /* seconds */
};

enum duty_verdict duty_ask(struct duty_ledger *, const struct duty_request *);

/* Whether some client of the monitor is still asking, at about its usual pace. Such a client
 * takes all of its share. `tick` is the seconds between calls of this. */
bool duty_is_wanted(struct duty_ledger *, const char *monitor, double now, double tick);

#endif
