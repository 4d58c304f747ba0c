#include "support/disk.h"

#include <sqlite3.h>
#include <stddef.h>

static sqlite3_vfs *real_vfs;
/* A database and its journal have different methods. */
static sqlite3_io_methods wrapped[2];
static const sqlite3_io_methods *real_methods;

static struct {
    enum disk_fault fault;
    long calls_left; /* none fails while it is 0 */
    bool persists;
    bool has_failed;
} plan;

static bool fails(enum disk_fault fault)
{
    if (!plan.calls_left ||
        (plan.fault != fault && (plan.fault != DISK_DEAD || fault == DISK_FULL)))
        return false;
    if (--plan.calls_left)
        return false;
    plan.calls_left = plan.persists;
    plan.has_failed = true;
    return true;
}

static int write_or_fail(sqlite3_file *file, const void *data, int length, sqlite3_int64 offset)
{
    if (fails(DISK_FULL))
        return SQLITE_FULL;
    if (!fails(DISK_BAD_WRITE))
        return real_methods->xWrite(file, data, length, offset);
    /* A write that fails may have got part of the way. */
    real_methods->xWrite(file, data, (length + 1) / 2, offset);
    return SQLITE_IOERR_WRITE;
}

static void (*during_next_sync)(void);

void disk_interrupt_sync(void (*during)(void))
{
    during_next_sync = during;
}

static int sync_or_fail(sqlite3_file *file, int flags)
{
    void (*during)(void) = during_next_sync;

    (void)file, (void)flags;
    during_next_sync = NULL;
    if (during)
        during();
    return fails(DISK_BAD_SYNC) ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int truncate_or_fail(sqlite3_file *file, sqlite3_int64 size)
{
    return fails(DISK_BAD_TRUNCATE) ? SQLITE_IOERR_TRUNCATE : real_methods->xTruncate(file, size);
}

static int open_wrapped(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                        int *granted)
{
    sqlite3_io_methods *methods = &wrapped[!(flags & SQLITE_OPEN_MAIN_DB)];
    int result = real_vfs->xOpen(vfs, name, file, flags, granted);

    if (result != SQLITE_OK)
        return result;
    if (!methods->iVersion) {
        real_methods = file->pMethods;
        *methods = *file->pMethods;
        methods->xWrite = write_or_fail;
        methods->xSync = sync_or_fail;
        methods->xTruncate = truncate_or_fail;
    }
    file->pMethods = methods;
    return SQLITE_OK;
}

void disk_install(void)
{
    static sqlite3_vfs vfs;

    real_vfs = sqlite3_vfs_find(0);
    vfs = *real_vfs;
    vfs.zName = "faulty";
    vfs.xOpen = open_wrapped;
    sqlite3_vfs_register(&vfs, true);
}

void disk_break(enum disk_fault fault, long nth, bool persists)
{
    plan.fault = fault;
    plan.calls_left = nth;
    plan.persists = persists;
    plan.has_failed = false;
}

bool disk_mend(void)
{
    plan.calls_left = 0;
    return plan.has_failed;
}
