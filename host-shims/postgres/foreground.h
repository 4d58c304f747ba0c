/* Timing the transactions that paced work must not harm. */
#ifndef POSTGRES_FOREGROUND_H
#define POSTGRES_FOREGROUND_H

#include "shared.h"

#include <nodes/nodes.h>

void foreground_install(void);

/* Leaves this one transaction out. */
void foreground_skip_transaction(void);

/* Leaves out this transaction, and any more that the running statement begins. */
void foreground_skip_statement(void);

/* Leaves out the running statement if that utility command is VACUUM, CREATE INDEX or the like. */
void foreground_skip_maintenance(const Node *command);

/* Says whether to leave out the session's next transaction that writes, which is the batch of a
 * loop in the client. No more than that, since a pooler may give the backend to another client. */
void foreground_expect_batch(bool expects);

/* The worker's. Sets `signal` and `demand` for the time since the last call. */
void foreground_read(double quantile, struct tidegate_readings *);

/* The worker's. Times every transaction while a job runs, and otherwise only enough for that
 * quantile, given how many end in an interval. */
void foreground_choose_sample(double transactions, double quantile, bool has_work);

#endif
