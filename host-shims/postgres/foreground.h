/* Timing the transactions that paced work must not harm. */
#ifndef POSTGRES_FOREGROUND_H
#define POSTGRES_FOREGROUND_H

#include "shared.h"

void foreground_install(void);

/* Turns tidegate.foreground off for the session, if it is on. */
void foreground_leave(void);

/* Leaves this one transaction out. */
void foreground_skip_transaction(void);

/* The worker's view of the time since its last reading. */
struct foreground_window {
    int64 opened_at;
    uint64 ended_at_opening;
    uint64 ended_at_last_look;
    bool was_empty;
};

/* Opens the first window. What ended before belongs to none. */
void foreground_open(struct foreground_window *);

/* Sets `signal` and `demand`, and opens the next window. False means that too few transactions
 * have ended for that quantile, and that the window stays open. */
bool foreground_read(struct foreground_window *, double quantile, bool has_work,
                     struct tidegate_readings *);

#endif
