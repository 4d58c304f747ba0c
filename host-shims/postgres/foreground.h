/* Timing the transactions that paced work must not harm. */
#ifndef POSTGRES_FOREGROUND_H
#define POSTGRES_FOREGROUND_H

#include "shared.h"

void foreground_install(void);

/* Turns tidegate.foreground off for the session, if it is on. */
void foreground_leave(void);

/* Leaves this one transaction out. */
void foreground_skip_transaction(void);

/* The worker's. Sets `signal` and `demand` for the time since the last call. */
void foreground_read(double quantile, struct tidegate_readings *);

/* The worker's. Times every transaction while a job runs, and otherwise only enough for that
 * quantile, given how many end in an interval. */
void foreground_choose_sample(double transactions, double quantile, bool has_work);

#endif
