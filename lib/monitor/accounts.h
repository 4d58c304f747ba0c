/* Charging each client's work to the shared budget, so that the total holds under any policy.
 *
 * Work is charged when it is granted, and settled when the client next asks. So a crowd cannot all
 * start at once, and a client that dies has already paid. A yes-or-no client pays a deposit, and
 * is then charged for the time until it next asks.
 *
 * Work beyond a grant is charged at once only up to a bound. The client owes the rest, and pays it
 * with the grants that it would have had. So one absurd report stalls only its sender. */
#ifndef LIB_MONITOR_ACCOUNTS_H
#define LIB_MONITOR_ACCOUNTS_H

#include "monitor/clients.h"

enum {
    /* How far the total may be in debt when a grant is made, in time at the limit. A policy uses
     * this to serve a client that is behind before those that are not. */
    BATCH_OVERDRAFT_MS = 100,
    TURN_OVERDRAFT_MS = SAVING_MS,
};

/* The new name takes over what the former one has to settle. */
void account_inherit(struct client *, struct client *former, int64_t now);

/* With `done` missing, the whole of the last batch counts as done. */
void account_settle(struct shared_budget *, struct client *, struct tidegate_reading done,
                    int64_t now);

/* These follow a policy's yes, and charge for the work. They return false if the total has no room,
 * or if the grant went to what the client owes. `price` is in units a second. */
bool account_grant_batch(struct shared_budget *, struct client *, int64_t batch, int64_t now);
bool account_grant_turn(struct shared_budget *, struct client *, double price, int64_t now);

#endif
