#include "orders.h"

#include "failure.h"

#include <inttypes.h>

#define CUSTOMER "id % 4096"
#define NOTE "'order ' || id"
#define IN_SPAN " WHERE id >= ?1 AND id < ?1 + ?2"

bool orders_fill(struct store *store, int64_t rows, struct tidegate_error *error)
{
    static const char sql[] =
        "WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids LIMIT ?)"
        "INSERT INTO orders (id, customer, cents, note) "
        "SELECT id, " CUSTOMER ", 0, " NOTE " FROM ids";

    return store_run(store, "DELETE FROM orders", NULL, NULL, error) &&
           store_run(store, sql, &rows, NULL, error);
}

static bool report(struct store *store, const struct request *request, struct tidegate_error *error)
{
    int64_t found = 0;

    if (!store_run(store, "SELECT count(*), sum(cents) FROM orders" IN_SPAN,
                   (int64_t[]){request->first, request->span}, &found, error))
        return false;
    return found == request->span ||
           failure(error, "%s: a report found %" PRId64 " of %" PRId64 " rows", store->path, found,
                   request->span);
}

/* Staged steps are in this store alone, which is why a transaction needs a pin. */
static bool commit(struct store *store, int64_t transaction, struct tidegate_error *error)
{
    static const char apply[] =
        "UPDATE orders SET cents = orders.cents + due.cents FROM ("
        "SELECT id, sum(staged.cents) AS cents FROM staged CROSS JOIN orders "
        "WHERE txn = ? AND id >= first AND id < first + span GROUP BY id) AS due "
        "WHERE orders.id = due.id";

    return store_run(store, "BEGIN IMMEDIATE", NULL, NULL, error) &&
           store_run(store, apply, &transaction, NULL, error) &&
           store_run(store, "DELETE FROM staged WHERE txn = ?", &transaction, NULL, error) &&
           store_run(store, "COMMIT", NULL, NULL, error);
}

bool orders_execute(struct store *store, const struct request *request,
                    struct tidegate_error *error)
{
    static const char *const writes[] = {
        [OPERATION_PAY] = "UPDATE orders SET cents = cents + ?3" IN_SPAN,
        [OPERATION_TIP] = "UPDATE orders SET tips = tips + ?3" IN_SPAN,
        [OPERATION_STEP] = "INSERT INTO staged (first, span, cents, txn) VALUES (?, ?, ?, ?)",
    };
    const int64_t arguments[] = {request->first, request->span, request->cents,
                                 request->transaction};

    if (request->operation == OPERATION_REPORT)
        return report(store, request, error);
    return store_run(store, writes[request->operation], arguments, NULL, error) &&
           (!request->commits || commit(store, request->transaction, error));
}

bool orders_discard_staged(struct store *store, struct tidegate_error *error)
{
    return store_run(store, "DELETE FROM staged", NULL, NULL, error);
}

bool orders_each(struct store *store, void (*visit)(void *context, const struct order *),
                 void *context, struct tidegate_error *error)
{
    sqlite3_stmt *rows = store_statement(
        store, "SELECT id, cents, tips, customer = " CUSTOMER " AND note = " NOTE " FROM orders",
        error);

    if (!rows)
        return false;
    while (sqlite3_step(rows) == SQLITE_ROW) {
        const struct order order = {sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                                    sqlite3_column_int64(rows, 2), sqlite3_column_int(rows, 3)};
        visit(context, &order);
    }
    return sqlite3_reset(rows) == SQLITE_OK || store_fail(store, error);
}
