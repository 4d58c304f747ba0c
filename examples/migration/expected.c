#include "expected.h"

#include "failure.h"
#include "orders.h"

#include <inttypes.h>
#include <stdlib.h>

bool expected_reset(struct expected *expected, int64_t rows, struct tidegate_error *error)
{
    free(expected->balances);
    *expected = (struct expected){rows, calloc((size_t)rows + 1, sizeof *expected->balances)};
    return expected->balances || failure(error, "out of memory");
}

static void record(struct expected *expected, const struct request *write)
{
    for (int64_t id = write->first; id < write->first + write->span; id++) {
        struct balance *balance = &expected->balances[id];
        *(write->operation == OPERATION_TIP ? &balance->tips : &balance->cents) +=
            (int32_t)write->cents;
    }
    expected->writes++;
}

static void record_step(struct expected *expected, const struct request *step)
{
    struct session *session = &expected->sessions[step->transaction % SESSIONS];

    session->steps[session->count++] = *step;
    while (step->commits && session->count)
        record(expected, &session->steps[--session->count]);
}

void expected_acknowledge(struct expected *expected, const struct request *request)
{
    if (request->operation == OPERATION_STEP)
        record_step(expected, request);
    else if (request->operation != OPERATION_REPORT)
        record(expected, request);
}

void expected_hang_up(struct expected *expected)
{
    for (int session = 0; session < SESSIONS; session++)
        expected->sessions[session].count = 0;
}

struct audit {
    const struct expected *expected;
    int64_t held;
    int64_t right;
};

static void audit_order(void *context, const struct order *order)
{
    struct audit *audit = context;

    audit->held++;
    if (order->id < 1 || order->id > audit->expected->rows)
        return;
    const struct balance *balance = &audit->expected->balances[order->id];
    audit->right +=
        order->is_intact && order->cents == balance->cents && order->tips == balance->tips;
}

bool expected_check(const struct expected *expected, struct store *store,
                    struct tidegate_error *error)
{
    struct audit audit = {expected};

    if (!orders_each(store, audit_order, &audit, error))
        return false;
    if (audit.right < expected->rows)
        return failure(error,
                       "%s differs from what was acknowledged: %" PRId64 " of %" PRId64
                       " orders are wrong or missing",
                       store->path, expected->rows - audit.right, expected->rows);
    return audit.held == expected->rows ||
           failure(error, "%s holds %" PRId64 " orders, but only %" PRId64 " were made",
                   store->path, audit.held, expected->rows);
}
