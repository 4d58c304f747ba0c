/* The total that a monitor's clients may do together, whichever policy splits it.
 *
 * It is the pacer's token bucket. That bucket keeps only a moment's worth of unused limit, so this
 * also counts what spills over. A client may claim what spilled since it last asked, for work that
 * it did meanwhile and reports only now. Amounts are in the limit's unit, and times are the
 * monitor's elapsed milliseconds. The monitor's lock guards it. */
#ifndef LIB_MONITOR_SHARED_BUDGET_H
#define LIB_MONITOR_SHARED_BUDGET_H

#include <tidegate/host/meters.h>

enum {
    /* A yes-or-no client chooses how long to sleep after a no. It loses nothing up to this long. */
    SAVING_MS = 2000,
    /* The most that such a client can be made to pay for one turn, in time at the whole limit. */
    TURN_DEBT_MAX_MS = 60000,
};

/* Zeroed, it has not started. */
struct shared_budget {
    struct tidegate_budget bucket;
    int64_t elapsed;
    double spilled;   /* a running count, less what has been claimed */
    double saved;     /* claimed, and not yet spent */
    double turn_debt; /* the part of the debt that yes-or-no clients caused */
};

static inline bool shared_budget_has_started(const struct shared_budget *budget)
{
    return budget->bucket.settled_at != 0;
}

/* What the limit allows in that long. */
static inline double shared_budget_worth(const struct shared_budget *budget, int64_t milliseconds)
{
    return (double)budget->bucket.limit * (double)milliseconds / 1000;
}

static inline double shared_budget_debt(const struct shared_budget *budget)
{
    return budget->bucket.balance < 0 ? -budget->bucket.balance : 0;
}

/* The limit applies from the last time that the budget was advanced to. */
void shared_budget_set_limit(struct shared_budget *, int64_t limit);
/* The first call starts it, empty. */
void shared_budget_advance(struct shared_budget *, int64_t elapsed);

/* Milliseconds until the debt is paid. */
int64_t shared_budget_wait(struct shared_budget *);

/* A negative amount is a refund. */
void shared_budget_charge(struct shared_budget *, double units, bool is_for_turn);
void shared_budget_forgive_turns(struct shared_budget *);

/* Pays for as much of `units` as has spilled since `spilled` was `mark`, and returns that much. */
double shared_budget_claim(struct shared_budget *, double mark, double units);
/* Keeps what has spilled since then for later charges, up to SAVING_MS of the limit. */
void shared_budget_save(struct shared_budget *, double mark);

/* Units a second since the last take. */
struct tidegate_reading shared_budget_take_used(struct shared_budget *);

#endif
