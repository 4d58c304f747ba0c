#include "monitor/accounts.h"

#include <math.h>
#include <sys/param.h>

enum {
    /* What a yes is charged in advance. A turn may last this long whatever the debt. */
    DEPOSIT_MS = 300,
    /* Work beyond a grant puts the total in debt by at most this long at the limit. */
    OVERRUN_MS = 2000,
    SMALLEST_INSTALMENT_MS = 100,
};

/* Keeps sums finite. */
static const double most_done = 0x1p63;

static void charge(struct shared_budget *budget, struct client *client, double units)
{
    shared_budget_charge(budget, units, !client->takes_batches);
    client->account.charged += units;
}

static void repay(struct shared_budget *budget, struct client *client, double most)
{
    double units = fmin(client->account.owed, fmax(most, 0));

    client->account.owed -= units;
    charge(budget, client, units);
}

void account_inherit(struct client *client, struct client *former, int64_t now)
{
    struct account *old = &former->account;

    client->account = *old;
    client->remaining = former->remaining;
    client->remaining_at_tick = former->remaining_at_tick;
    former->remaining.known = former->remaining_at_tick.known = false;
    /* If the former name does ask again, it pays for its time from here on. */
    *old = (struct account){.price = old->price, .paid_to = now, .spill_mark = old->spill_mark};
}

void account_settle(struct shared_budget *budget, struct client *client,
                    struct tidegate_reading done, int64_t now)
{
    struct account *account = &client->account;
    double seconds = (double)(now - account->paid_to) / 1000;
    double used = account->price > 0 ? account->price * seconds : account->granted;
    bool was_in_debt = account->owed > 0;

    if (client->takes_batches && done.known)
        used = account->price * seconds + fmin(done.value, most_done);
    if (client->takes_batches)
        client->work += used;
    else if (client_is_working(client))
        client->work += (double)(now - client->asked_at) / 1000;

    if (used < account->granted)
        charge(budget, client, used - account->granted);
    else
        account->owed += used - account->granted;
    account->granted = account->price = 0;
    account->owed -= shared_budget_claim(budget, account->spill_mark, account->owed);
    if (!was_in_debt)
        repay(budget, client, shared_budget_worth(budget, OVERRUN_MS) - shared_budget_debt(budget));
    if (!client->takes_batches && budget->bucket.limit) {
        /* Its silence may have been no work at all, so there is a bound on what that costs. */
        double most = shared_budget_worth(budget, TURN_DEBT_MAX_MS) - shared_budget_debt(budget);

        if (!was_in_debt || account->owed > shared_budget_worth(budget, TURN_DEBT_MAX_MS))
            account->owed = fmin(account->owed, fmax(most, 0));
        shared_budget_save(budget, account->spill_mark);
    }
    account->spill_mark = budget->spilled;
}

static bool grant(struct shared_budget *budget, struct client *client, double units, int64_t now)
{
    if (client->account.owed > 0) {
        int64_t instalment = MIN(MAX(now - client->asked_at, SMALLEST_INSTALMENT_MS), OVERRUN_MS);

        repay(budget, client, shared_budget_worth(budget, instalment));
        return false;
    }
    charge(budget, client, units);
    client->account.granted = units;
    return true;
}

bool account_grant_batch(struct shared_budget *budget, struct client *client, int64_t batch,
                         int64_t now)
{
    return shared_budget_wait(budget) <= BATCH_OVERDRAFT_MS &&
           grant(budget, client, (double)batch, now);
}

bool account_grant_turn(struct shared_budget *budget, struct client *client, double price,
                        int64_t now)
{
    bool is_prepaid = client_is_working(client) && now - client->changed_at < DEPOSIT_MS;

    if ((!is_prepaid && shared_budget_wait(budget) > TURN_OVERDRAFT_MS) ||
        !grant(budget, client, price * DEPOSIT_MS / 1000, now))
        return false;
    client->account.price = price;
    client->account.paid_to = now;
    return true;
}
