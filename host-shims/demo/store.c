#include "store.h"

#include "failure.h"
#include "interrupt.h"

#include <inttypes.h>

enum {
    COLUMNS = 4,
    LOCK_PATIENCE_MS = 5000,
    STEPS_BETWEEN_INTERRUPT_CHECKS = 100000,
};

/* No fsync, and short checkpoints: the disk's pauses would drown the effect of the limit. */
static const char schema[] =
    "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 200;"
    "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, note TEXT)";

static bool fail(const struct store *store, struct tidegate_error *error)
{
    return failure(error, "%s: %s", store->path, sqlite3_errmsg(store->db));
}

static int should_stop(void *context)
{
    (void)context;
    return interrupt_is_pending();
}

static bool prepare(struct store *store, const char *sql, sqlite3_stmt **statement)
{
    return sqlite3_prepare_v2(store->db, sql, -1, statement, NULL) == SQLITE_OK;
}

/* Frees `sql`, which comes from sqlite3_mprintf. */
static bool execute(struct store *store, char *sql, struct tidegate_error *error)
{
    if (!sql)
        return failure(error, "out of memory");
    int result = sqlite3_exec(store->db, sql, NULL, NULL, NULL);
    sqlite3_free(sql);
    return result == SQLITE_OK || fail(store, error);
}

bool store_open(struct store *store, const char *path, struct tidegate_error *error)
{
    *store = (struct store){.path = path};
    if (sqlite3_open(path, &store->db) || sqlite3_exec(store->db, schema, NULL, NULL, NULL))
        return fail(store, error);
    sqlite3_busy_timeout(store->db, LOCK_PATIENCE_MS);
    sqlite3_progress_handler(store->db, STEPS_BETWEEN_INTERRUPT_CHECKS, should_stop, NULL);
    return (prepare(store, "SELECT count(*), sum(cents) FROM orders WHERE id >= ? AND id < ?",
                    &store->report) &&
            prepare(store, "SELECT * FROM orders WHERE id = ?", &store->read) &&
            prepare(store, "INSERT INTO orders VALUES (?, ?, ?, ?)", &store->write)) ||
           fail(store, error);
}

void store_close(struct store *store)
{
    sqlite3_finalize(store->report);
    sqlite3_finalize(store->read);
    sqlite3_finalize(store->write);
    sqlite3_close(store->db);
}

bool store_fill(struct store *store, int64_t rows, struct tidegate_error *error)
{
    static const char sql[] =
        "DELETE FROM orders;"
        "WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids LIMIT %lld)"
        "INSERT INTO orders SELECT id, random() & 4095, random() & 65535, 'order ' || id FROM ids";

    return execute(store, sqlite3_mprintf(sql, (long long)rows), error);
}

bool store_report(struct store *store, int64_t first, int64_t span, struct tidegate_error *error)
{
    sqlite3_bind_int64(store->report, 1, first);
    sqlite3_bind_int64(store->report, 2, first + span);
    if (sqlite3_step(store->report) != SQLITE_ROW)
        return fail(store, error);
    int64_t found = sqlite3_column_int64(store->report, 0);
    sqlite3_reset(store->report);
    return found == span || failure(error, "%s: a query found %" PRId64 " of %" PRId64 " rows",
                                    store->path, found, span);
}

bool store_copy(struct store *from, struct store *to, int64_t id, struct tidegate_error *error)
{
    sqlite3_bind_int64(from->read, 1, id);
    if (sqlite3_step(from->read) != SQLITE_ROW)
        return fail(from, error);
    for (int column = 0; column < COLUMNS; column++)
        sqlite3_bind_value(to->write, column + 1, sqlite3_column_value(from->read, column));
    sqlite3_reset(from->read);
    if (sqlite3_step(to->write) != SQLITE_DONE)
        return fail(to, error);
    sqlite3_reset(to->write);
    return true;
}

static bool compare_attached(struct store *copy, int64_t rows, struct tidegate_error *error)
{
    static const char sql[] =
        "SELECT (SELECT count(*) FROM main.orders), count(*) FROM main.orders "
        "JOIN source.orders USING (id, customer, cents, note) WHERE id <= ?";
    sqlite3_stmt *counts = NULL;
    bool counted = (prepare(copy, sql, &counts) && !sqlite3_bind_int64(counts, 1, rows) &&
                    sqlite3_step(counts) == SQLITE_ROW) ||
                   fail(copy, error);
    int64_t held = counted ? sqlite3_column_int64(counts, 0) : 0;
    int64_t equal = counted ? sqlite3_column_int64(counts, 1) : 0;

    sqlite3_finalize(counts);
    if (!counted)
        return false;
    return (held == rows && equal == rows) ||
           failure(error,
                   "the copy differs from the source: %" PRId64 " rows were copied, %s holds "
                   "%" PRId64 ", and %" PRId64 " match",
                   rows, copy->path, held, equal);
}

bool store_verify(struct store *source, struct store *copy, int64_t rows,
                  struct tidegate_error *error)
{
    return execute(copy, sqlite3_mprintf("ATTACH %Q AS source", source->path), error) &&
           compare_attached(copy, rows, error) &&
           execute(copy, sqlite3_mprintf("DETACH source"), error);
}
