#include "shared.h"

#include <miscadmin.h>
#include <storage/ipc.h>
#include <storage/shmem.h>
#include <utils/wait_event.h>

struct shared *shared;
int worker_timeout = 10000;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static Size shared_size(void)
{
    return offsetof(struct shared, backends) + sizeof(struct backend) * MaxBackends;
}

static void request_memory(void)
{
    if (next_request_hook)
        next_request_hook();
    RequestAddinShmemSpace(shared_size());
    RequestNamedLWLockTranche("tidegate", 1);
}

static void start_memory(void)
{
    bool found = false;

    if (next_startup_hook)
        next_startup_hook();
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    shared = ShmemInitStruct("tidegate", shared_size(), &found);
    if (!found) {
        memset(shared, 0, shared_size());
        shared->lock = &GetNamedLWLockTranche("tidegate")->lock;
        pg_atomic_init_u32(&shared->stride, 1);
        for (int slot = 0; slot < MaxBackends; slot++)
            pg_atomic_init_u32(&shared->backends[slot].pid, 0);
    }
    LWLockRelease(AddinShmemInitLock);
}

void shared_install(void)
{
    next_request_hook = shmem_request_hook;
    shmem_request_hook = request_memory;
    next_startup_hook = shmem_startup_hook;
    shmem_startup_hook = start_memory;
}

void shared_require(void)
{
    if (!shared)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("tidegate is not in shared_preload_libraries"),
                errhint("Add it there and restart the server."));
}

void wait_for_latch(int64 longest)
{
    (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                    (Max(longest, 0) + 999) / 1000, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
}

void check_worker_timeout(int64 silent_since)
{
    if (monotonic_us() - silent_since >= worker_timeout * INT64CONST(1000))
        ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
                errmsg("the tidegate worker has not answered for %d ms", worker_timeout),
                errhint("See the server's log, and check that max_worker_processes has room."));
}
