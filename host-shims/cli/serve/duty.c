#include "serve/duty.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* In seconds. A client that is silent for a minute starts afresh, and none waits longer. */
static const double memory = 60;
/* A client that sleeps between refusals keeps what it earned in this long, and no more. */
static const double longest_saving = 2;

static struct duty_account *find_account(struct duty_ledger *ledger, const char *monitor,
                                         const char *app, double now)
{
    struct duty_account *unused = NULL;

    for (size_t index = 0; index < ledger->count; index++) {
        struct duty_account *account = &ledger->accounts[index];

        if (now - account->asked_at >= memory)
            unused = account;
        else if (!strncmp(account->app, app, TIDEGATE_NAME_MAX) &&
                 !strcmp(account->monitor, monitor))
            return account;
    }
    if (!unused && ledger->count < DUTY_ACCOUNTS_MAX)
        unused = &ledger->accounts[ledger->count++];
    if (unused) {
        *unused = (struct duty_account){.asked_at = now};
        snprintf(unused->monitor, sizeof unused->monitor, "%s", monitor);
        snprintf(unused->app, sizeof unused->app, "%s", app);
    }
    return unused;
}

static bool may_work(struct duty_account *account, double share, double now)
{
    double since = fmax(now - account->asked_at, 0);

    account->asked_at = now;
    account->credit += (share - account->working) * since;
    account->credit = fmin(account->credit, share * longest_saving);
    if (share > 0)
        account->credit = share >= 1 ? 0 : fmax(account->credit, -share * memory);
    account->working = share > 0 && account->credit >= 0;
    return account->working;
}

enum duty_verdict duty_ask(struct duty_ledger *ledger, const char *monitor, const char *app,
                           double share, double now)
{
    pthread_mutex_lock(&ledger->lock);
    struct duty_account *account = find_account(ledger, monitor, app, now);
    bool work = account ? may_work(account, share, now) : share >= 1;
    pthread_mutex_unlock(&ledger->lock);
    if (work)
        return DUTY_WORK;
    return account ? DUTY_WAIT : DUTY_TOO_MANY_APPS;
}
