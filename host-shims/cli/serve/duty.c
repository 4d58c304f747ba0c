#include "serve/duty.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* In seconds. A client that is silent for a minute starts afresh, and none waits longer. */
static const double memory = 60;
/* A client that sleeps between refusals keeps what it earned in this long, and no more. */
static const double longest_saving = 2;
/* What a newcomer owes under overload. Otherwise one that asks only once would always get a yes. */
static const double entry_debt = 0.1;
/* Once throttled, gh-ost acts on its polls only every 250 ms. It could sleep through every shorter
 * turn. */
static const double shortest_turn = 0.28;

static struct duty_account *find_account(struct duty_ledger *ledger,
                                         const struct duty_request *request)
{
    struct duty_account *unused = NULL;

    for (size_t index = 0; index < ledger->count; index++) {
        struct duty_account *account = &ledger->accounts[index];

        if (request->now - account->asked_at >= memory)
            unused = account;
        else if (!strncmp(account->app, request->app, TIDEGATE_NAME_MAX) &&
                 !strcmp(account->monitor, request->monitor))
            return account;
    }
    if (!unused && ledger->count < DUTY_ACCOUNTS_MAX)
        unused = &ledger->accounts[ledger->count++];
    if (unused) {
        *unused = (struct duty_account){.asked_at = request->now,
                                        .credit = request->overloaded ? -entry_debt : 0};
        snprintf(unused->monitor, sizeof unused->monitor, "%s", request->monitor);
        snprintf(unused->app, sizeof unused->app, "%s", request->app);
    }
    return unused;
}

static bool may_work(struct duty_account *account, double share, double now)
{
    double since = fmax(now - account->asked_at, 0);

    account->asked_at = now;
    /* Quick polls after a refusal say nothing of how long its next batch will take. */
    account->gap = account->working ? since : fmax(since, account->gap);
    account->credit += (share - account->working) * since;
    account->credit = fmin(account->credit, share * longest_saving);
    if (share > 0)
        account->credit = share >= 1 ? 0 : fmax(account->credit, -share * memory);
    account->turn = account->working ? account->turn + since : 0;
    bool turn_is_short = account->working && account->turn < shortest_turn;
    account->working = share > 0 && (account->credit >= 0 || turn_is_short);
    return account->working;
}

enum duty_verdict duty_ask(struct duty_ledger *ledger, const struct duty_request *request)
{
    pthread_mutex_lock(&ledger->lock);
    struct duty_account *account = find_account(ledger, request);
    bool work = account ? may_work(account, request->share, request->now) : request->share >= 1;
    pthread_mutex_unlock(&ledger->lock);
    if (work)
        return DUTY_WORK;
    return account ? DUTY_WAIT : DUTY_TOO_MANY_APPS;
}

bool duty_is_wanted(struct duty_ledger *ledger, const char *monitor, double now, double tick)
{
    bool is_wanted = false;

    pthread_mutex_lock(&ledger->lock);
    for (size_t index = 0; !is_wanted && index < ledger->count; index++) {
        const struct duty_account *account = &ledger->accounts[index];
        double patience = fmax(fmin(2 * account->gap, memory), fmax(tick, longest_saving));

        is_wanted = now - account->asked_at <= patience && !strcmp(account->monitor, monitor);
    }
    pthread_mutex_unlock(&ledger->lock);
    return is_wanted;
}
