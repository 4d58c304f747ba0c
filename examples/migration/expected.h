/* The clients' own record of what was acknowledged. Nothing in it comes from a store. */
#ifndef MIGRATION_EXPECTED_H
#define MIGRATION_EXPECTED_H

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

struct expected {
    int64_t rows;
    struct balance *balances; /* by id; the owner frees it */
    int64_t writes;           /* acknowledged */
    struct session sessions[SESSIONS];
};

bool expected_reset(struct expected *, int64_t rows, struct tidegate_error *);

/* A transaction's steps count only once its commit is acknowledged. */
void expected_acknowledge(struct expected *, const struct request *);

/* Forgets the steps of open transactions. */
void expected_hang_up(struct expected *);

/* Fails unless the new store holds just what was acknowledged. Writes add up, so one that is
 * applied twice shows as well as one that is lost. */
bool expected_check(const struct expected *, struct store *, struct tidegate_error *);

#endif
