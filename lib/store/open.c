/* Taking ownership of a store, and making sure of it before anything is written. */
#include "store/schema.h"
#include "store/store.h"
#include "util/debug.h"
#include "util/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define refuse(error, ...) error_set((error), TIDEGATE_STORE_FAILED, __VA_ARGS__)

#define DRAFT_NAME STORE_FILE_NAME ".new"

/* How long a write waits for someone who is reading the store from outside. */
enum {
    BUSY_TIMEOUT_MS = 2000
};

/* A new folder lasts only once its parent has been synced. */
static int make_folder(char *path)
{
    if (mkdir(path, S_IRWXU))
        return errno == EEXIST ? 0 : -1;
    char *slash = strrchr(path, '/');
    char after = slash[1];
    slash[1] = '\0';
    int parent = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    slash[1] = after;
    if (parent < 0)
        return -1;
    int result = fsync(parent);
    close(parent);
    return result;
}

static int make_folders(const char *absolute)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof path, "%s", absolute) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(path, F_OK) && make_folder(path))
            return -1;
        *slash = '/';
    }
    return access(path, F_OK) ? make_folder(path) : 0;
}

static int own_folder(struct store *store, const char *folder, struct tidegate_error *error)
{
    struct stat status;

    if (make_folders(folder))
        return refuse(error, "cannot make the folder %s: %m", folder);
    store->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->folder < 0 || fstat(store->folder, &status))
        return refuse(error, "cannot open the folder %s: %m", folder);
    if ((status.st_mode & S_IWOTH) && !(status.st_mode & S_ISVTX))
        return refuse(error, "the folder %s is world-writable (chmod o-w)", folder);
    if (flock(store->folder, LOCK_EX | LOCK_NB) == 0) {
        /* A second lock, of the kind that a peek can test without taking it. */
        (void)fcntl(store->folder, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
        return TIDEGATE_OK;
    }
    if (errno == EWOULDBLOCK)
        return error_set(error, TIDEGATE_BUSY, "%s is in use: another process owns it", folder);
    return refuse(error, "cannot lock the folder %s: %m", folder);
}

/* Made under another name, so that a store that exists is whole and an empty one is damaged. */
static int create(const struct store *store, struct tidegate_error *error)
{
    char draft[PATH_MAX];
    sqlite3 *database = NULL;

    snprintf(draft, sizeof draft, "%s.new", store->path);
    unlinkat(store->folder, DRAFT_NAME, 0);
    unlinkat(store->folder, DRAFT_NAME "-journal", 0);
    unlinkat(store->folder, STORE_FILE_NAME "-journal", 0);
    int file = openat(store->folder, DRAFT_NAME, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
                      S_IRUSR | S_IWUSR);
    if (file < 0)
        return refuse(error, "cannot make the store %s: %m", store->path);
    close(file);

    int result = TIDEGATE_OK;
    if (sqlite3_open_v2(draft, &database, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK ||
        sqlite3_exec(database, store_schema, NULL, NULL, NULL) != SQLITE_OK)
        result =
            refuse(error, "cannot make the store %s: %s", store->path, sqlite3_errmsg(database));
    sqlite3_close(database);
    if (!result && (renameat(store->folder, DRAFT_NAME, store->folder, STORE_FILE_NAME) ||
                    fsync(store->folder)))
        return refuse(error, "cannot make the store %s: %m", store->path);
    return result;
}

static int verify(struct store *store, struct tidegate_error *error)
{
    struct stat status;

    store_begin(store);
    if (store_integer(store, "PRAGMA application_id", 0) != STORE_APPLICATION_ID)
        store_reject(store, "it is empty, or not a tidegate store");
    int64_t format = store_integer(store, "PRAGMA user_version", 0);
    if (format < 1)
        store_reject(store, "it has no format version");
    /* SQLite reads what is missing from the last page as zeros. */
    int64_t page_size = store_integer(store, "PRAGMA page_size", 0);
    if (page_size && !store->is_peek && !stat(store->path, &status) && status.st_size % page_size)
        store_reject(store, "it has been cut short");
    /* Reading all of it would hold up the owner's writes. */
    if (format <= STORE_FORMAT && !store->is_peek)
        for (sqlite3_stmt *rows = store_query(store, "PRAGMA integrity_check(1)", "");
             store_row(store, rows);)
            if (strcmp(store_text(rows, 0), "ok") != 0)
                store_reject(store, store_text(rows, 0));
    int result = store_end(store, error);
    if (!result && format > STORE_FORMAT)
        return refuse(error, "the store %s is newer than this release: its format is %lld, not %d",
                      store->path, (long long)format, STORE_FORMAT);
    return result;
}

static bool is_absent(const char *path)
{
    struct stat status;

    return lstat(path, &status) && errno == ENOENT;
}

static int connect_to(struct store *store, struct tidegate_error *error)
{
    int access = store->is_peek ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    struct stat status;

    bool exists = !stat(store->path, &status);
    if (!exists && errno != ENOENT)
        return refuse(error, "cannot open the store %s: %m", store->path);
    if (!exists || !S_ISREG(status.st_mode))
        return refuse(error, "the store %s is not a regular file", store->path);
    if (sqlite3_open_v2(store->path, &store->database, access | SQLITE_OPEN_NOMUTEX, NULL) !=
        SQLITE_OK)
        return refuse(error, "cannot open the store %s: %s", store->path,
                      sqlite3_errmsg(store->database));
    if (!store->is_peek && sqlite3_db_readonly(store->database, "main"))
        return refuse(error, "the store %s is not writable", store->path);
    sqlite3_busy_timeout(store->database, store->never_waits ? 0 : BUSY_TIMEOUT_MS);
    /* Closing would otherwise fold a refused store's write-ahead log into it. */
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* A small cache, so that memory does not grow with the file. If this fails, so will verify. */
    sqlite3_exec(store->database,
                 "PRAGMA cache_size = -256; PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY",
                 NULL, NULL, NULL);
    return verify(store, error);
}

static int peek(struct store *store, const char *folder, struct tidegate_error *error)
{
    struct flock probe = {.l_type = F_WRLCK};

    store->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* If there is no telling, what the store says is taken as it stands. */
    store->has_another_owner =
        store->folder < 0 || fcntl(store->folder, F_OFD_GETLK, &probe) || probe.l_type != F_UNLCK;
    return connect_to(store, error);
}

static int take_over(struct store *store, const char *folder, struct tidegate_error *error)
{
    /* A rollback journal keeps every committed change in one file. A write-ahead log that is
     * damaged or left out of a copy would lose changes in silence. */
    static const char durability[] = "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL";

    int result = own_folder(store, folder, error);
    if (!result && is_absent(store->path))
        result = create(store, error);
    if (!result)
        result = connect_to(store, error);
    if (!result && sqlite3_exec(store->database, durability, NULL, NULL, NULL) != SQLITE_OK)
        return refuse(error, "cannot open the store %s: %s", store->path,
                      sqlite3_errmsg(store->database));
    return result;
}

enum access {
    OWN,
    PEEK,
    TRY_PEEK,
};

static int open_as(enum access access, const char *folder, struct store **opened,
                   struct tidegate_error *error)
{
    struct store *store = calloc(1, sizeof *store);

    if (!store || asprintf(&store->path, "%s/" STORE_FILE_NAME, folder) < 0) {
        free(store);
        return error_no_memory(error);
    }
    store->folder = -1;
    store->is_peek = access != OWN;
    store->never_waits = access == TRY_PEEK;
    pthread_mutex_init(&store->lock, NULL);

    int result = TIDEGATE_OK;
    if (!store->is_peek)
        result = take_over(store, folder, error);
    else if (!is_absent(store->path))
        result = peek(store, folder, error);
    if (result || !store->database)
        store_close(store);
    else
        *opened = store;
    return result;
}

int store_open(const char *folder, struct store **opened, struct tidegate_error *error)
{
    return open_as(OWN, folder, opened, error);
}

int store_peek(const char *folder, struct store **opened, struct tidegate_error *error)
{
    return open_as(PEEK, folder, opened, error);
}

int store_try_peek(const char *folder, struct store **opened, struct tidegate_error *error)
{
    return open_as(TRY_PEEK, folder, opened, error);
}

static bool is_in(const struct store *store, const char *folder)
{
    struct stat held;
    struct stat named;

    return !fstat(store->folder, &held) && !stat(folder, &named) && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

static void forget_statements(struct store *store)
{
    while (store->statement_count)
        sqlite3_finalize(store->statements[--store->statement_count].prepared);
}

/* Under the store's lock. On success the two have changed places. */
static int copy_and_swap(struct store *store, struct store *fresh, struct tidegate_error *error)
{
    assert_locked(&store->lock);
    sqlite3 *database = fresh->database;
    int folder = fresh->folder;

    forget_statements(fresh);
    sqlite3_backup *copy = sqlite3_backup_init(database, "main", store->database, "main");
    int result = copy ? sqlite3_backup_step(copy, -1) : sqlite3_errcode(database);
    sqlite3_backup_finish(copy);
    if (result != SQLITE_DONE)
        return refuse(error, "cannot move the store to %s: %s", fresh->path,
                      sqlite3_errstr(result));
    forget_statements(store);
    fresh->database = store->database;
    fresh->folder = store->folder;
    store->database = database;
    store->folder = folder;
    return TIDEGATE_OK;
}

int store_follow(struct store *store, const char *folder, struct tidegate_error *error)
{
    struct store *other = NULL;

    if (store->is_peek || is_in(store, folder))
        return TIDEGATE_OK;
    if (!is_absent(store->path))
        return refuse(error,
                      "%s is now another folder, with a store of its own; remove that, or restart "
                      "to use it",
                      folder);
    int result = store_open(folder, &other, error);
    if (!other)
        return result;
    pthread_mutex_lock(&store->lock);
    result = copy_and_swap(store, other, error);
    pthread_mutex_unlock(&store->lock);
    /* What is left behind must not pass for the store, should the link be swapped back. */
    if (result)
        unlinkat(other->folder, STORE_FILE_NAME, 0);
    else
        renameat(other->folder, STORE_FILE_NAME, other->folder, STORE_FILE_NAME ".moved");
    store_close(other);
    return result;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    forget_statements(store);
    sqlite3_close(store->database);
    if (store->folder >= 0)
        close(store->folder);
    pthread_mutex_destroy(&store->lock);
    free(store->path);
    free(store);
}
