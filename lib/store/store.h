/* The SQLite database under `state_dir`, for what must survive a restart. */
#ifndef LIB_STORE_STORE_H
#define LIB_STORE_STORE_H

#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <tidegate/base.h>

#define STORE_FILE_NAME "tidegate.db"

enum {
    STORE_STATEMENTS_MAX = 96
};

struct store {
    char *path;
    int folder; /* locked for as long as it is open */
    sqlite3 *database;
    bool is_peek;
    bool never_waits;
    bool has_another_owner; /* when it was opened for a peek */

    pthread_mutex_t lock; /* held from store_begin to store_end */
    struct tidegate_error fault;
    /* The count of one that failed and may have taken effect, or 0. */
    _Atomic int64_t doubted_commit;
    size_t statement_count;
    struct {
        const char *sql;
        sqlite3_stmt *prepared;
    } statements[STORE_STATEMENTS_MAX];
};

/* Makes the folder and the store if there are none. Refuses, and leaves as it is, a store that
 * is damaged, newer, or owned by another process. */
int store_open(const char *folder, struct store **, struct tidegate_error *);
/* Only for reading, with no lock on the folder. Gives NULL if there is no store yet. */
int store_peek(const char *folder, struct store **, struct tidegate_error *);
/* The same, but it and its transactions give TIDEGATE_BUSY sooner than wait for the owner. */
int store_try_peek(const char *folder, struct store **, struct tidegate_error *);
/* If the name `folder` now leads elsewhere, as when a link on its path has been swapped, moves the
 * store there, where a restart will look for it. Refuses a folder that has a store of its own. */
int store_follow(struct store *, const char *folder, struct tidegate_error *);
void store_close(struct store *);

/* One transaction at a time. The first fault sticks, and store_end reports it. */
void store_begin(struct store *);

/* Brings an older store to today's format as part of the transaction, so one that is then refused
 * stays as it was. A peek cannot write: it gets empty stand-ins for the new tables, which last
 * until store_end. */
void store_upgrade(struct store *);

/* Several statements that take no arguments. */
void store_script(struct store *, const char *sql);

/* `sql` is a string constant. `types` has a letter per argument: i for an int64_t, t for text,
 * which may be NULL and must last until the statement has run. */
void store_execute(struct store *, const char *sql, const char *types, ...);

/* The same for a query. Read its rows, to the last, while store_row is true. */
sqlite3_stmt *store_query(struct store *, const char *sql, const char *types, ...);
bool store_row(struct store *, sqlite3_stmt *);

/* Runs a query that takes no arguments and gives one integer, or `absent` with no row. */
int64_t store_integer(struct store *, const char *sql, int64_t absent);

/* Never NULL: a null column is empty text. */
const char *store_text(sqlite3_stmt *, int column);

/* The value that a column spells. `name_of` gives NULL past the last. Any other text fails the
 * transaction, and gives 0. */
uint32_t store_choice(struct store *, sqlite3_stmt *, int column, const char *(*name_of)(uint32_t));

/* Fails the transaction because of what a row held. */
void store_reject(struct store *, const char *what);

/* TIDEGATE_OK means that every change is on disk. After a failure none is, or else every later
 * transaction fails. */
int store_end(struct store *, struct tidegate_error *);

/* Fails if memory may disagree with the disk, so that no answer is given from it. Accepts NULL. */
int store_confirm(struct store *, struct tidegate_error *);
/* The same, but it leaves the doubt standing sooner than wait for another thread's sync. */
int store_try_confirm(struct store *, struct tidegate_error *);

#endif
