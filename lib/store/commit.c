/* Beginning and ending transactions, and finding out what a failed commit did. */
#include "store/store.h"
#include "util/debug.h"
#include "util/error.h"

static const char raise_counter[] = "UPDATE commits SET count = count + 1 RETURNING count";

static int64_t read_count(struct store *store, const char *sql)
{
    int64_t count = store_integer(store, sql, TIDEGATE_NONE);

    if (count < 0)
        store_reject(store, "it has lost its count of commits");
    return count;
}

static void roll_back(struct store *store)
{
    if (!sqlite3_get_autocommit(store->database))
        sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
}

/* Clears the doubt if the commit left nothing behind, and returns whether it is known to have. */
static bool took_effect(struct store *store)
{
    store->fault.code = TIDEGATE_OK;
    int64_t count = read_count(store, "SELECT count FROM commits");
    if (store->fault.code)
        return false;
    if (count >= atomic_load(&store->doubted_commit))
        return true;
    atomic_store(&store->doubted_commit, 0);
    return false;
}

/* Another commit syncs all that the failed one left unsynced. */
static bool recover(struct store *store)
{
    if (!took_effect(store))
        return false;
    store_execute(store, "BEGIN", "");
    read_count(store, raise_counter);
    store_execute(store, "COMMIT", "");
    roll_back(store);
    if (!store->fault.code)
        atomic_store(&store->doubted_commit, 0);
    return !store->fault.code;
}

static void begin_locked(struct store *store)
{
    assert_locked(&store->lock);
    /* Its caller was told that it failed, so if it is there, memory and disk disagree. */
    if (atomic_load(&store->doubted_commit) && took_effect(store))
        error_format(
            &store->fault, TIDEGATE_STORE_FAILED,
            "the store %s holds a change that could not be synced; restart to use it again",
            store->path);
    if (!atomic_load(&store->doubted_commit))
        store->fault.code = TIDEGATE_OK;
    store_execute(store, "BEGIN", "");
}

void store_begin(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    begin_locked(store);
}

/* Commits, or rolls back if any statement failed, and releases the lock.
 *
 * SQLite can report a failed COMMIT whose change is in the file all the same, because the change
 * takes effect before the last sync. So each write also raises a counter, which is read back
 * after a failure. If it has not risen, nothing was written and the failure is clean. If it has,
 * one more commit syncs the change, and the call succeeds after all. If the read or that commit
 * fails too, `doubted_commit` stays set. Each later transaction then reads the counter again,
 * and fails unless the change proves to be absent, since the caller was told that it failed and
 * memory would disagree with the disk. */
int store_end(struct store *store, struct tidegate_error *error)
{
    assert_locked(&store->lock);
    bool writes =
        !store->fault.code && sqlite3_txn_state(store->database, "main") == SQLITE_TXN_WRITE;
    int64_t count = writes ? read_count(store, raise_counter) : 0;
    bool reaches_commit = writes && !store->fault.code;

    /* A peek's stand-ins must go, or they would hide the tables once the owner makes them. */
    store_execute(store, store->is_peek ? "ROLLBACK" : "COMMIT", "");
    int result = store->fault.code;
    if (result) {
        struct tidegate_error failure = store->fault;

        roll_back(store);
        if (reaches_commit)
            atomic_store(&store->doubted_commit, count);
        if (reaches_commit && recover(store))
            result = TIDEGATE_OK;
        else if (reaches_commit && atomic_load(&store->doubted_commit))
            error_prefix(&failure, "a restart may find the change made or not: ");
        if (result && error)
            *error = failure;
    }
    pthread_mutex_unlock(&store->lock);
    return result;
}

int store_confirm(struct store *store, struct tidegate_error *error)
{
    if (!store || !atomic_load(&store->doubted_commit))
        return TIDEGATE_OK;
    store_begin(store);
    return store_end(store, error);
}

int store_try_confirm(struct store *store, struct tidegate_error *error)
{
    if (!store || !atomic_load(&store->doubted_commit))
        return TIDEGATE_OK;
    if (pthread_mutex_trylock(&store->lock))
        return error_set(error, TIDEGATE_STORE_FAILED,
                         "the store %s may hold a change that could not be synced", store->path);
    begin_locked(store);
    return store_end(store, error);
}
