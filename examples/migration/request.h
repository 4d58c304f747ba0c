/* What a client asks. Every request covers a run of orders. */
#ifndef MIGRATION_REQUEST_H
#define MIGRATION_REQUEST_H

#include <stdbool.h>
#include <stdint.h>

enum client {
    CLIENT_OLD_STYLE,
    CLIENT_NEW_STYLE,
    CLIENT_KINDS,
};

enum operation {
    OPERATION_REPORT, /* totals the orders */
    OPERATION_PAY,    /* adds `cents` to each */
    OPERATION_TIP,    /* adds them as a tip, which only new-style clients and the new store know */
    OPERATION_STEP,   /* stages a payment in a transaction */
};

enum {
    SESSIONS = 3, /* each has one transaction open at a time: `transaction % SESSIONS` is its own */
    TRANSACTION_STEPS = 4,
};

struct request {
    double due; /* its arrival, in seconds from the start of the run */
    enum client client;
    enum operation operation;
    int64_t first;
    int64_t span;
    int64_t cents;
    int64_t transaction; /* of a step */
    bool commits;        /* this step is its transaction's last */
};

static inline const char *client_name(enum client client)
{
    return client == CLIENT_OLD_STYLE ? "old-style" : "new-style";
}

#endif
