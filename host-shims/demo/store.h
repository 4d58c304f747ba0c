/* One SQLite file with a table of orders, numbered from 1. One thread uses it at a time. */
#ifndef DEMO_STORE_H
#define DEMO_STORE_H

#include <sqlite3.h>
#include <tidegate/base.h>

struct store {
    const char *path;
    sqlite3 *db;
    sqlite3_stmt *report;
    sqlite3_stmt *read;
    sqlite3_stmt *write;
};

/* The store needs closing even if this fails. */
bool store_open(struct store *, const char *path, struct tidegate_error *);
void store_close(struct store *);

/* Replaces the contents with this many made-up orders. */
bool store_fill(struct store *, int64_t rows, struct tidegate_error *);

/* The foreground's query: totals over `span` orders from `first`, which must all be there. */
bool store_report(struct store *, int64_t first, int64_t span, struct tidegate_error *);

/* Copies one order in a transaction of its own. */
bool store_copy(struct store *from, struct store *to, int64_t id, struct tidegate_error *);

/* Fails unless `copy` holds exactly the first `rows` orders of `source`. */
bool store_verify(struct store *source, struct store *copy, int64_t rows, struct tidegate_error *);

#endif
