#include "ledger.h"

#include "failure.h"
#include "orders.h"

#include <inttypes.h>
#include <stdlib.h>

bool ledger_reset(struct ledger *ledger, int64_t rows, struct tidegate_error *error)
{
    free(ledger->balances);
    *ledger = (struct ledger){rows, calloc((size_t)rows + 1, sizeof *ledger->balances)};
    return ledger->balances || failure(error, "out of memory");
}

static void record(struct ledger *ledger, const struct request *write)
{
    for (int64_t id = write->first; id < write->first + write->span; id++) {
        struct balance *balance = &ledger->balances[id];
        *(write->operation == OPERATION_TIP ? &balance->tips : &balance->cents) +=
            (int32_t)write->cents;
    }
    ledger->writes++;
}

static void record_step(struct ledger *ledger, const struct request *step)
{
    struct session *session = &ledger->sessions[step->transaction % SESSIONS];

    session->steps[session->count++] = *step;
    while (step->commits && session->count)
        record(ledger, &session->steps[--session->count]);
}

void ledger_acknowledge(struct ledger *ledger, const struct request *request)
{
    if (request->operation == OPERATION_STEP)
        record_step(ledger, request);
    else if (request->operation != OPERATION_REPORT)
        record(ledger, request);
}

void ledger_hang_up(struct ledger *ledger)
{
    for (int session = 0; session < SESSIONS; session++)
        ledger->sessions[session].count = 0;
}

struct audit {
    const struct ledger *ledger;
    int64_t held;
    int64_t right;
};

static void audit_order(void *context, const struct order *order)
{
    struct audit *audit = context;

    audit->held++;
    if (order->id < 1 || order->id > audit->ledger->rows)
        return;
    const struct balance *balance = &audit->ledger->balances[order->id];
    audit->right +=
        order->is_intact && order->cents == balance->cents && order->tips == balance->tips;
}

bool ledger_check(const struct ledger *ledger, struct store *store, struct tidegate_error *error)
{
    struct audit audit = {ledger};

    if (!orders_each(store, audit_order, &audit, error))
        return false;
    if (audit.right < ledger->rows)
        return failure(error,
                       "%s differs from what was acknowledged: %" PRId64 " of %" PRId64
                       " orders are wrong or missing",
                       store->path, ledger->rows - audit.right, ledger->rows);
    return audit.held == ledger->rows ||
           failure(error, "%s holds %" PRId64 " orders, but only %" PRId64 " were made",
                   store->path, audit.held, ledger->rows);
}
