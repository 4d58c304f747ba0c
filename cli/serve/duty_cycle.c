#include "serve/duty_cycle.h"

#include <math.h>
#include <stdlib.h>
#include <sys/queue.h>

/* In seconds. A client that is silent for a minute starts afresh, and none waits longer. */
static const double memory = 60;
/* A client that sleeps between refusals keeps what it earned in this long, and no more. */
static const double longest_saving = 2;
/* What a newcomer owes under overload. Otherwise one that asks only once would always get a yes. */
static const double entry_debt = 0.1;
/* Once throttled, gh-ost acts on its polls only every 250 ms. It could sleep through every shorter
 * turn. */
static const double shortest_turn = 0.28;

enum {
    /* A name that has had this many turns passes no debt on: it could leave only the last unpaid.
     */
    SETTLED_TURNS = 20
};

struct balance {
    double asked_at;
    double gap;    /* its longest silence since its last batch began */
    double credit; /* seconds of work */
    double turn;   /* seconds since the first yes in this row */
    bool working;
};

struct account {
    struct id_link link;
    TAILQ_ENTRY(account) by_silence;
    LIST_ENTRY(account) among_unpaid;
    bool is_unpaid; /* its first yes has yet to be charged to any name */
    uint64_t turns;
    struct balance balance;
};

/* One monitor's. */
struct accounts {
    struct id_link link;
    struct id_table by_app;
    TAILQ_HEAD(, account) by_silence; /* the longest silent first */
    LIST_HEAD(, account) unpaid;      /* the latest first */
    struct account *newest;           /* NULL once that name has settled */
};

static void mark_paid(struct account *account)
{
    if (account->is_unpaid)
        LIST_REMOVE(account, among_unpaid);
    account->is_unpaid = false;
}

static void forget_longest_silent(struct duty_ledger *ledger, struct accounts *accounts)
{
    struct account *account = TAILQ_FIRST(&accounts->by_silence);

    mark_paid(account);
    if (accounts->newest == account)
        accounts->newest = NULL;
    TAILQ_REMOVE(&accounts->by_silence, account, by_silence);
    id_remove(&accounts->by_app, account);
    ledger->account_count--;
    free(account);
}

static void forget_silent(struct duty_ledger *ledger, struct accounts *accounts, double now)
{
    while (id_count(&accounts->by_app) &&
           now - TAILQ_FIRST(&accounts->by_silence)->balance.asked_at >= memory)
        forget_longest_silent(ledger, accounts);
}

/* Frees the room of monitors that nobody asks about any more. */
static void sweep(struct duty_ledger *ledger, double now)
{
    EACH_ID (struct accounts, accounts, &ledger->monitors) {
        forget_silent(ledger, accounts, now);
        if (id_count(&accounts->by_app))
            continue;
        id_remove(&ledger->monitors, accounts);
        free(accounts);
    }
}

static struct accounts *accounts_of(struct duty_ledger *ledger, const char *monitor)
{
    struct accounts *accounts = id_find(&ledger->monitors, monitor);

    if (accounts)
        return accounts;
    accounts = id_create(&ledger->monitors, sizeof *accounts, monitor);
    if (accounts)
        TAILQ_INIT(&accounts->by_silence);
    return accounts;
}

/* An unpaid yes comes first, so that each batch of several workers is charged once. */
static struct account *open_account(struct duty_ledger *ledger, struct accounts *accounts,
                                    const struct duty_request *request)
{
    struct account *former =
        LIST_EMPTY(&accounts->unpaid) ? accounts->newest : LIST_FIRST(&accounts->unpaid);
    struct account *account = id_create(&accounts->by_app, sizeof *account, request->app);

    if (!account)
        return NULL;
    account->balance = former ? former->balance : (struct balance){.asked_at = request->now};
    if (former)
        mark_paid(former);
    TAILQ_INSERT_TAIL(&accounts->by_silence, account, by_silence);
    accounts->newest = account;
    ledger->account_count++;
    if (id_count(&accounts->by_app) > (ledger->account_count > DUTY_ACCOUNTS_MAX
                                           ? DUTY_MONITOR_ACCOUNTS_ASSURED
                                           : DUTY_MONITOR_ACCOUNTS_MAX))
        forget_longest_silent(ledger, accounts);
    return account;
}

static void charge(struct balance *balance, double share, double now)
{
    double since = fmax(now - balance->asked_at, 0);

    balance->asked_at = now;
    /* Quick polls after a refusal say nothing of how long its next batch will take. */
    balance->gap = balance->working ? since : fmax(since, balance->gap);
    balance->credit += (share - balance->working) * since;
    balance->credit = fmin(balance->credit, share * longest_saving);
    if (share > 0)
        balance->credit = share >= 1 ? 0 : fmax(balance->credit, -share * memory);
    balance->turn = balance->working ? balance->turn + since : 0;
    bool turn_is_short = balance->working && balance->turn < shortest_turn;
    balance->working = share > 0 && (balance->credit >= 0 || turn_is_short);
}

static bool may_work(struct accounts *accounts, struct account *account,
                     const struct duty_request *request, bool is_new)
{
    struct balance *balance = &account->balance;
    bool was_working = balance->working && !is_new;

    mark_paid(account);
    TAILQ_REMOVE(&accounts->by_silence, account, by_silence);
    TAILQ_INSERT_TAIL(&accounts->by_silence, account, by_silence);
    charge(balance, request->share, request->now);
    if (is_new && request->overloaded && request->share < 1) {
        balance->credit = fmin(balance->credit, -entry_debt);
        balance->working = false;
    }
    if (!balance->working || was_working)
        return balance->working;

    account->is_unpaid = ++account->turns == 1;
    if (account->is_unpaid)
        LIST_INSERT_HEAD(&accounts->unpaid, account, among_unpaid);
    if (account->turns >= SETTLED_TURNS && accounts->newest == account)
        accounts->newest = NULL;
    return true;
}

bool duty_ask(struct duty_ledger *ledger, const struct duty_request *request)
{
    struct account *account = NULL;
    bool is_new = false;

    pthread_mutex_lock(&ledger->lock);
    if (request->now - ledger->swept_at >= memory) {
        sweep(ledger, request->now);
        ledger->swept_at = request->now;
    }
    struct accounts *accounts = accounts_of(ledger, request->monitor);
    if (accounts) {
        forget_silent(ledger, accounts, request->now);
        account = id_find(&accounts->by_app, request->app);
        is_new = !account;
    }
    if (is_new)
        account = open_account(ledger, accounts, request);
    bool works = account ? may_work(accounts, account, request, is_new) : request->share >= 1;
    pthread_mutex_unlock(&ledger->lock);
    return works;
}

bool duty_is_wanted(struct duty_ledger *ledger, const char *monitor, double now, double tick)
{
    bool is_wanted = false;

    pthread_mutex_lock(&ledger->lock);
    const struct accounts *accounts = id_find(&ledger->monitors, monitor);
    for (const struct account *account = accounts ? TAILQ_FIRST(&accounts->by_silence) : NULL;
         account && !is_wanted; account = TAILQ_NEXT(account, by_silence)) {
        double patience = fmax(fmin(2 * account->balance.gap, memory), fmax(tick, longest_saving));

        is_wanted = now - account->balance.asked_at <= patience;
    }
    pthread_mutex_unlock(&ledger->lock);
    return is_wanted;
}

void duty_clear(struct duty_ledger *ledger)
{
    pthread_mutex_lock(&ledger->lock);
    sweep(ledger, INFINITY);
    ledger->swept_at = 0;
    pthread_mutex_unlock(&ledger->lock);
}
