/* One SQLite file, and its prepared statements. One thread uses it at a time. */
#ifndef MIGRATION_STORE_H
#define MIGRATION_STORE_H

#include <sqlite3.h>
#include <tidegate/base.h>

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDES,
};

enum {
    STORE_STATEMENTS_MAX = 24
};

struct store {
    const char *path;
    sqlite3 *db;
    struct {
        const char *sql;
        sqlite3_stmt *prepared;
    } statements[STORE_STATEMENTS_MAX];
};

/* Makes the file, with that side's tables. The store needs closing even if this fails. */
bool store_open(struct store *, enum side, struct tidegate_error *);
void store_close(struct store *);

/* Prepared on first use, and found again by the address of `sql`. NULL on failure. */
sqlite3_stmt *store_statement(struct store *, const char *sql, struct tidegate_error *);

/* Runs one statement, with an argument for each parameter. `result` may be NULL. It gets the first
 * value of the first row, if there is a row. */
bool store_run(struct store *, const char *sql, const int64_t *arguments, int64_t *result,
               struct tidegate_error *);

/* Reports SQLite's last error. Always false. */
bool store_fail(const struct store *, struct tidegate_error *);

#endif
