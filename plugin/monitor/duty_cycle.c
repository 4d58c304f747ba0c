/* Each client may work for `limit` / `max_limit` of the time.
 *
 * A client works flat out from a yes until it next asks, whether that is one batch or one poll of a
 * timer. So it earns credit at its share of all the time that passes, is charged all the time after
 * a yes, and may work while it is not in debt. Counting requests would never slow one that polls.
 *
 * A job that takes a new name for each batch would leave each debt behind. So a new name starts
 * from the balance of a recent new name, which may have been the same job's. A real newcomer pays
 * that debt once, and has its own account from then on. */
#include "duty_cycle.h"

#include <sys/param.h>

/* In seconds. */
static const double longest_wait = 60;
/* A client that sleeps between refusals keeps what it earned in this long, and no more. */
static const double longest_saving = 2;
/* What a newcomer owes under overload. Otherwise one that asks only once would always get a yes. */
static const double entry_debt = 0.1;
/* Once throttled, gh-ost acts on its polls only every 250 ms. It could sleep through every shorter
 * turn. */
static const double shortest_turn = 0.28;

enum {
    /* A name that has had this many turns passes no debt on: at most its last one goes unpaid. */
    ESTABLISHED_TURNS = 20
};

struct balance {
    int64_t asked_at; /* milliseconds; the rest are seconds */
    double gap;       /* its longest silence since its last batch began */
    double credit;
    double turn; /* since the first of an unbroken series of yeses */
    bool working;
};

struct account {
    struct balance balance;
    uint64_t turns;
};

_Static_assert(sizeof(struct account) <= TIDEGATE_CLIENT_MEMORY, "an account fits its memory");

static double share_of_time(const struct tidegate_check *check)
{
    const struct tidegate_monitor_facts *monitor = check->monitor;

    if (monitor->action == TIDEGATE_OFF || monitor->action == TIDEGATE_OBSERVE)
        return 1;
    return check->is_held ? 0 : (double)monitor->limit / (double)monitor->max_limit;
}

static bool is_overloaded(const struct tidegate_monitor_facts *monitor)
{
    const struct tidegate_signal_facts *signal = &monitor->signals[monitor->governing];

    return monitor->action == TIDEGATE_FORCE_MIN ||
           (monitor->action != TIDEGATE_MANUAL && signal->busy > 0 &&
            signal->smoothed.value >= signal->busy);
}

static void charge(struct balance *balance, double share, int64_t now)
{
    double since = (double)(now - balance->asked_at) / 1000;

    balance->asked_at = now;
    /* Quick polls after a refusal say nothing of how long its next batch will take. */
    balance->gap = balance->working ? since : MAX(since, balance->gap);
    balance->credit += (share - balance->working) * since;
    balance->credit = MIN(balance->credit, share * longest_saving);
    if (share > 0)
        balance->credit = share >= 1 ? 0 : MAX(balance->credit, -share * longest_wait);
    balance->turn = balance->working ? balance->turn + since : 0;
    bool turn_is_short = balance->working && balance->turn < shortest_turn;
    balance->working = share > 0 && (balance->credit >= 0 || turn_is_short);
}

int duty_cycle_check(const struct tidegate_check *check, struct tidegate_check_decision *decision)
{
    struct account *account = check->memory;
    const struct account *predecessor = check->predecessor;
    struct balance *balance = &account->balance;
    bool was_working = balance->working;
    double share = share_of_time(check);

    if (check->is_new)
        *balance = predecessor ? predecessor->balance : (struct balance){.asked_at = check->now};
    charge(balance, share, check->now);
    if (check->is_new && share < 1 && is_overloaded(check->monitor)) {
        balance->credit = MIN(balance->credit, -entry_debt);
        balance->working = false;
    }
    bool begins_turn = balance->working && !was_working;
    account->turns += begins_turn;

    decision->may_work = balance->working;
    /* If it never asks again, the next new name is charged for this first turn. */
    decision->is_unpaid = begins_turn && account->turns == 1;
    decision->is_established = account->turns >= ESTABLISHED_TURNS;
    decision->active_for = (int64_t)(1000 * MAX(2 * balance->gap, longest_saving));
    return TIDEGATE_OK;
}
