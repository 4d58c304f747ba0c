#include "backfill.h"

#include "orders.h"

#include <sys/param.h>

bool backfill_reset(struct backfill *backfill, int64_t rows, struct tidegate_error *error)
{
    *backfill = (struct backfill){backfill->from, backfill->to, rows, backfill->batch};
    return orders_fill(backfill->from, rows, error) && orders_fill(backfill->to, 0, error) &&
           store_run(backfill->from, "DELETE FROM changes", NULL, NULL, error);
}

/* Takes the order as it stands now, so copying one twice does no harm. */
static bool copy_order(struct backfill *backfill, const char *query, int64_t key,
                       struct tidegate_error *error)
{
    sqlite3_stmt *read = store_statement(backfill->from, query, error);
    sqlite3_stmt *write = store_statement(
        backfill->to, "REPLACE INTO orders (id, customer, cents, note) VALUES (?, ?, ?, ?)", error);

    if (!read || !write)
        return false;
    sqlite3_bind_int64(read, 1, key);
    if (sqlite3_step(read) != SQLITE_ROW)
        return store_fail(backfill->from, error);
    for (int column = 0; column < sqlite3_column_count(read); column++)
        sqlite3_bind_value(write, column + 1, sqlite3_column_value(read, column));
    sqlite3_reset(read);
    sqlite3_step(write);
    return sqlite3_reset(write) == SQLITE_OK || store_fail(backfill->to, error);
}

static bool copy_snapshot(struct backfill *backfill, int64_t most, struct tidegate_error *error)
{
    int64_t last = MIN(backfill->copied + most, backfill->total);

    for (; backfill->copied < last; backfill->copied++)
        if (!copy_order(backfill, "SELECT * FROM orders WHERE id = ?", backfill->copied + 1, error))
            return false;
    return true;
}

static bool copy_tail(struct backfill *backfill, int64_t most, struct tidegate_error *error)
{
    static const char query[] =
        "SELECT orders.* FROM changes JOIN orders USING (id) WHERE position = ?";
    int64_t head = 0;

    if (!backfill_head(backfill, &head, error))
        return false;
    for (; most && backfill->replayed < head; most--, backfill->replayed++)
        if (!copy_order(backfill, query, backfill->replayed + 1, error))
            return false;
    return true;
}

bool backfill_step(struct backfill *backfill, int64_t rows, struct tidegate_error *error)
{
    return backfill->copied < backfill->total ? copy_snapshot(backfill, rows, error)
                                              : copy_tail(backfill, rows, error);
}

bool backfill_drain(struct backfill *backfill, struct tidegate_error *error)
{
    return copy_tail(backfill, INT64_MAX, error);
}

bool backfill_head(const struct backfill *backfill, int64_t *position, struct tidegate_error *error)
{
    return store_run(backfill->from, "SELECT max(position) FROM changes", NULL, position, error);
}

int64_t backfill_work(const struct backfill *backfill)
{
    return backfill->copied + backfill->replayed;
}
