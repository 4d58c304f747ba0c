#include "monitor/shared_budget.h"

#include <math.h>
#include <sys/param.h>

enum {
    /* Batches granted at a limit that has since collapsed would otherwise stop work for hours. */
    BATCH_DEBT_MAX_MS = 4000,
    /* Keeps the bucket's microseconds from overflowing. Every debt is paid long before. */
    STEP_MAX_MS = 3600000,
};

static void give_back(struct shared_budget *budget, double units)
{
    struct tidegate_budget *bucket = &budget->bucket;
    double unclipped = bucket->balance + units;

    bucket->balance = unclipped;
    tidegate_budget_set(bucket, bucket->settled_at, bucket->limit);
    budget->spilled += unclipped - bucket->balance;
    budget->turn_debt = fmin(budget->turn_debt, shared_budget_debt(budget));
}

static void forgive(struct shared_budget *budget, double units)
{
    give_back(budget, units);
    budget->bucket.spent = fmax(budget->bucket.spent - units, 0);
}

void shared_budget_set_limit(struct shared_budget *budget, int64_t limit)
{
    if (limit == budget->bucket.limit)
        return;
    tidegate_budget_set(&budget->bucket, budget->bucket.settled_at, limit);
    budget->saved = fmin(budget->saved, shared_budget_worth(budget, SAVING_MS));
    if (!limit)
        return;
    double batch_debt = shared_budget_debt(budget) - budget->turn_debt;
    budget->turn_debt = fmin(budget->turn_debt, shared_budget_worth(budget, TURN_DEBT_MAX_MS));
    double excess = shared_budget_debt(budget) - budget->turn_debt -
                    fmin(batch_debt, shared_budget_worth(budget, BATCH_DEBT_MAX_MS));
    if (excess > 0)
        forgive(budget, excess);
}

void shared_budget_advance(struct shared_budget *budget, int64_t elapsed)
{
    struct tidegate_budget *bucket = &budget->bucket;
    int64_t step = MIN(elapsed - budget->elapsed, STEP_MAX_MS);
    double unclipped = bucket->balance + shared_budget_worth(budget, step);

    budget->elapsed = elapsed;
    if (!shared_budget_has_started(budget)) {
        (void)tidegate_budget_take_used(bucket, 1);
        return;
    }
    tidegate_budget_set(bucket, bucket->settled_at + 1000 * step, bucket->limit);
    budget->spilled += fmax(unclipped - bucket->balance, 0);
    budget->turn_debt = fmin(budget->turn_debt, shared_budget_debt(budget));
}

int64_t shared_budget_wait(struct shared_budget *budget)
{
    int64_t microseconds = tidegate_budget_wait(&budget->bucket, budget->bucket.settled_at);

    /* Rounded up, except for the one microsecond that a rounding error can leave. */
    return microseconds / 1000 + (microseconds % 1000 > 1);
}

void shared_budget_charge(struct shared_budget *budget, double units, bool is_for_turn)
{
    double from_savings = fmin(fmax(units, 0), budget->saved);

    budget->saved -= from_savings;
    if (is_for_turn)
        budget->turn_debt = fmax(budget->turn_debt + units - from_savings, 0);
    if (units < 0)
        budget->bucket.spent += units;
    tidegate_budget_spend(&budget->bucket, budget->bucket.settled_at, units);
    give_back(budget, units < 0 ? -units : from_savings);
}

void shared_budget_forgive_turns(struct shared_budget *budget)
{
    forgive(budget, budget->turn_debt);
    budget->turn_debt = 0;
}

static double take_spilled(struct shared_budget *budget, double mark, double most)
{
    double taken = fmax(fmin(budget->spilled - mark, most), 0);

    budget->spilled -= taken;
    return taken;
}

double shared_budget_claim(struct shared_budget *budget, double mark, double units)
{
    double claimed = take_spilled(budget, mark, units);

    budget->bucket.spent += claimed;
    return claimed;
}

void shared_budget_save(struct shared_budget *budget, double mark)
{
    budget->saved +=
        take_spilled(budget, mark, shared_budget_worth(budget, SAVING_MS) - budget->saved);
    double repaid = fmin(budget->saved, shared_budget_debt(budget));

    budget->saved -= repaid;
    give_back(budget, repaid);
}

struct tidegate_reading shared_budget_take_used(struct shared_budget *budget)
{
    return tidegate_budget_take_used(&budget->bucket, budget->bucket.settled_at);
}
