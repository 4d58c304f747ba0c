/* Running statements inside a transaction. */
#include "store/store.h"
#include "util/debug.h"
#include "util/error.h"

#include <stdarg.h>
#include <string.h>

static void note_fault(struct store *store)
{
    int code = sqlite3_errcode(store->database) & 0xFF;
    int cause =
        code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(store->database) : 0;
    char buffer[128];

    /* The statements are constants, so a plain error means a missing table or column. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        store_reject(store, sqlite3_errmsg(store->database));
    if (!store->fault.code && sqlite3_extended_errcode(store->database) == SQLITE_READONLY_DBMOVED)
        error_format(&store->fault, TIDEGATE_STORE_FAILED,
                     "the store %s was moved or deleted while in use; restart to open it again",
                     store->path);
    if (!store->fault.code && sqlite3_extended_errcode(store->database) == SQLITE_READONLY_ROLLBACK)
        error_format(&store->fault, TIDEGATE_STORE_FAILED,
                     "the host of the store %s died in the middle of a change; start that host, "
                     "which undoes it",
                     store->path);
    if (!store->fault.code && code == SQLITE_BUSY && store->never_waits)
        error_format(&store->fault, TIDEGATE_BUSY, "the store %s is locked", store->path);
    if (!store->fault.code)
        error_format(&store->fault, TIDEGATE_STORE_FAILED, "the store %s failed: %s%s%s",
                     store->path, sqlite3_errmsg(store->database), cause ? ": " : "",
                     cause ? strerror_r(cause, buffer, sizeof buffer) : "");
}

void store_reject(struct store *store, const char *what)
{
    if (!store->fault.code)
        error_format(&store->fault, TIDEGATE_STORE_FAILED, "the store %s is damaged: %s",
                     store->path, what);
}

static sqlite3_stmt *prepare(struct store *store, const char *sql)
{
    sqlite3_stmt *prepared = NULL;

    for (size_t index = 0; index < store->statement_count; index++)
        if (store->statements[index].sql == sql)
            return store->statements[index].prepared;
    if (store->statement_count == STORE_STATEMENTS_MAX ||
        sqlite3_prepare_v2(store->database, sql, -1, &prepared, NULL) != SQLITE_OK) {
        note_fault(store);
        return NULL;
    }
    store->statements[store->statement_count].sql = sql;
    store->statements[store->statement_count++].prepared = prepared;
    return prepared;
}

static sqlite3_stmt *bind(struct store *store, const char *sql, const char *types,
                          va_list arguments)
{
    assert_locked(&store->lock);
    sqlite3_stmt *statement = store->fault.code ? NULL : prepare(store, sql);

    for (int index = 0; statement && types[index]; index++) {
        int result = types[index] == 'i'
                         ? sqlite3_bind_int64(statement, index + 1, va_arg(arguments, int64_t))
                         : sqlite3_bind_text(statement, index + 1, va_arg(arguments, const char *),
                                             -1, SQLITE_STATIC);
        if (result != SQLITE_OK) {
            note_fault(store);
            return NULL;
        }
    }
    return statement;
}

sqlite3_stmt *store_query(struct store *store, const char *sql, const char *types, ...)
{
    va_list arguments;

    va_start(arguments, types);
    sqlite3_stmt *statement = bind(store, sql, types, arguments);
    va_end(arguments);
    return statement;
}

bool store_row(struct store *store, sqlite3_stmt *statement)
{
    int result = statement && !store->fault.code ? sqlite3_step(statement) : SQLITE_DONE;

    if (result == SQLITE_ROW)
        return true;
    if (result != SQLITE_DONE)
        note_fault(store);
    sqlite3_reset(statement);
    return false;
}

void store_execute(struct store *store, const char *sql, const char *types, ...)
{
    va_list arguments;

    va_start(arguments, types);
    sqlite3_stmt *statement = bind(store, sql, types, arguments);
    va_end(arguments);
    while (store_row(store, statement))
        continue;
}

void store_script(struct store *store, const char *sql)
{
    assert_locked(&store->lock);
    if (!store->fault.code && sqlite3_exec(store->database, sql, NULL, NULL, NULL) != SQLITE_OK)
        note_fault(store);
}

int64_t store_integer(struct store *store, const char *sql, int64_t absent)
{
    int64_t value = absent;

    for (sqlite3_stmt *rows = store_query(store, sql, ""); store_row(store, rows);)
        value = sqlite3_column_int64(rows, 0);
    return value;
}

const char *store_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);

    return text ? text : "";
}

uint32_t store_choice(struct store *store, sqlite3_stmt *statement, int column,
                      const char *(*name_of)(uint32_t))
{
    for (uint32_t value = 0; name_of(value); value++)
        if (!strcmp(name_of(value), store_text(statement, column)))
            return value;
    store_reject(store, "a row holds a word that this release does not know");
    return 0;
}
