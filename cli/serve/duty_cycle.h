/* Turns a limit into the yes or no that freno's clients ask for.
 *
 * Such a client works flat out from a yes until it next asks, whether that is one batch or one
 * poll of a timer. So a yes is charged that time, and each client earns time at the share
 * limit / max_limit. Counting requests instead would never slow a client that polls.
 *
 * A job that takes a new name for each batch would leave each debt behind. So a new name starts
 * from the balance of a recent new name, which may have been the same job's. A real newcomer pays
 * that debt once, and has its own account from then on. */
#ifndef CLI_SERVE_DUTY_CYCLE_H
#define CLI_SERVE_DUTY_CYCLE_H

#include "util/id_table.h"

#include <pthread.h>
#include <tidegate/base.h>

/* Past these a monitor forgets its own longest silent app, never another monitor's. */
enum {
    DUTY_MONITOR_ACCOUNTS_MAX = 8192,
    DUTY_ACCOUNTS_MAX = 65536,
    /* What a monitor may keep even so. */
    DUTY_MONITOR_ACCOUNTS_ASSURED = 64,
};

struct duty_ledger {
    pthread_mutex_t lock;
    struct id_table monitors;
    size_t account_count;
    double swept_at;
};

struct duty_request {
    const char *monitor;
    const char *app;
    double share; /* 0 records that the client was told to stop */
    bool overloaded;
    double now; /* seconds */
};

/* Whether the client may work. */
bool duty_ask(struct duty_ledger *, const struct duty_request *);

/* Whether some client of the monitor is still asking, at about its usual pace. Such a client
 * takes all of its share. `tick` is the seconds between calls of this. */
bool duty_is_wanted(struct duty_ledger *, const char *monitor, double now, double tick);

/* Forgets every account. */
void duty_clear(struct duty_ledger *);

#endif
