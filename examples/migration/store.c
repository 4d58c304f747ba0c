#include "store.h"

#include "failure.h"
#include "interrupt.h"

enum {
    LOCK_PATIENCE_MS = 5000,
    STEPS_BETWEEN_INTERRUPT_CHECKS = 100000,
};

/* No fsync, and short checkpoints: the disk's pauses would drown the effect of the limit. */
#define COMMON_SCHEMA                                                                              \
    "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 200;"        \
    "CREATE TABLE staged (txn INTEGER, first INTEGER, span INTEGER, cents INTEGER);"               \
    "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, note TEXT);"

static const char old_schema[] =
    COMMON_SCHEMA "CREATE TABLE changes (position INTEGER PRIMARY KEY, id INTEGER);"
                  "CREATE TRIGGER capture AFTER UPDATE ON orders "
                  "BEGIN INSERT INTO changes (id) VALUES (new.id); END";

static const char new_schema[] = COMMON_SCHEMA "ALTER TABLE orders ADD tips INTEGER DEFAULT 0";

bool store_fail(const struct store *store, struct tidegate_error *error)
{
    return failure(error, "%s: %s", store->path, sqlite3_errmsg(store->db));
}

static int should_stop(void *context)
{
    (void)context;
    return interrupt_is_pending();
}

bool store_open(struct store *store, enum side side, struct tidegate_error *error)
{
    *store = (struct store){.path = side == SIDE_OLD ? "old.db" : "new.db"};
    if (sqlite3_open(store->path, &store->db) ||
        sqlite3_exec(store->db, side == SIDE_OLD ? old_schema : new_schema, NULL, NULL, NULL))
        return store_fail(store, error);
    sqlite3_busy_timeout(store->db, LOCK_PATIENCE_MS);
    sqlite3_progress_handler(store->db, STEPS_BETWEEN_INTERRUPT_CHECKS, should_stop, NULL);
    return true;
}

void store_close(struct store *store)
{
    for (int i = 0; i < STORE_STATEMENTS_MAX; i++)
        sqlite3_finalize(store->statements[i].prepared);
    sqlite3_close(store->db);
}

sqlite3_stmt *store_statement(struct store *store, const char *sql, struct tidegate_error *error)
{
    for (int i = 0; i < STORE_STATEMENTS_MAX; i++) {
        sqlite3_stmt **prepared = &store->statements[i].prepared;
        if (!*prepared) {
            store->statements[i].sql = sql;
            if (sqlite3_prepare_v2(store->db, sql, -1, prepared, NULL))
                store_fail(store, error);
        }
        if (store->statements[i].sql == sql)
            return *prepared;
    }
    (void)failure(error, "%s: too many statements", store->path);
    return NULL;
}

bool store_run(struct store *store, const char *sql, const int64_t *arguments, int64_t *result,
               struct tidegate_error *error)
{
    sqlite3_stmt *statement = store_statement(store, sql, error);

    if (!statement)
        return false;
    for (int i = 0; arguments && i < sqlite3_bind_parameter_count(statement); i++)
        sqlite3_bind_int64(statement, i + 1, arguments[i]);
    if (sqlite3_step(statement) == SQLITE_ROW && result)
        *result = sqlite3_column_int64(statement, 0);
    return sqlite3_reset(statement) == SQLITE_OK || store_fail(store, error);
}
