/* The clients' own record of what was acknowledged. Nothing in it comes from a store. */
#ifndef MIGRATION_LEDGER_H
#define MIGRATION_LEDGER_H

#include "request.h"
#include "store.h"

struct balance {
    int32_t cents;
    int32_t tips;
};

struct session {
    int count;
    struct request steps[TRANSACTION_STEPS]; /* accepted, but not yet committed */
};

struct ledger {
    int64_t rows;
    struct balance *balances; /* by id; the owner frees it */
    int64_t writes;           /* acknowledged */
    struct session sessions[SESSIONS];
};

bool ledger_reset(struct ledger *, int64_t rows, struct tidegate_error *);

/* A transaction's steps count only once its commit is acknowledged. */
void ledger_acknowledge(struct ledger *, const struct request *);

/* Forgets the steps of open transactions. */
void ledger_hang_up(struct ledger *);

/* Fails unless the new store holds just what was acknowledged. Writes add up, so one that is
 * applied twice shows as well as one that is lost. */
bool ledger_check(const struct ledger *, struct store *, struct tidegate_error *);

#endif
