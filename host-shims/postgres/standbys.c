#include "standbys.h"

#include "activity.h"
#include "catch_up.h"

#include <access/xact.h>
#include <access/xlog.h>
#include <access/xlogrecovery.h>
#include <replication/slot.h>
#include <replication/syncrep.h>
#include <replication/walsender.h>
#include <replication/walsender_private.h>
#include <utils/builtins.h>
#include <utils/memutils.h>

static const char *application_of(int pid)
{
    for (int index = 1; index <= pgstat_fetch_stat_numbackends(); index++) {
        const PgBackendStatus *status = &pgstat_get_local_beentry_by_index(index)->backendStatus;

        if (status->st_procpid == pid)
            return status->st_appname;
    }
    return NULL;
}

/* The server's own lags are times, which are null when a receiver is frozen. */
static void add_senders(struct standbys *all)
{
    for (int index = 0; index < max_wal_senders; index++) {
        WalSnd *sender = &WalSndCtl->walsnds[index];

        SpinLockAcquire(&sender->mutex);
        struct standby standby = {.pid = sender->pid, .position = sender->apply};
        XLogRecPtr flush = sender->flush;
        SpinLockRelease(&sender->mutex);
        catch_up_follow(index, standby.pid, flush, standby.position);
        /* A backup or an archiver replays nothing. */
        const char *name = standby.pid && standby.position ? application_of(standby.pid) : NULL;
        if (!name)
            continue;
        namestrcpy(&standby.name, name);
        all->members[all->count++] = standby;
    }
}

static bool is_invalidated(const ReplicationSlotPersistentData *slot)
{
#if PG_VERSION_NUM < 160000
    return slot->invalidated_at != InvalidXLogRecPtr;
#else
    return slot->invalidated != RS_INVAL_NONE;
#endif
}

static void add_slot(struct standbys *all, const ReplicationSlotPersistentData *slot, int user)
{
    XLogRecPtr position = OidIsValid(slot->database) ? slot->confirmed_flush : slot->restart_lsn;

    /* A temporary one goes with its user. */
    if (slot->persistency != RS_PERSISTENT)
        return;
    for (int index = 0; user && index < all->count; index++) {
        if (all->members[index].pid == user) {
            all->members[index].slot = slot->name;
            return;
        }
    }
    /* One that was never used has no position. Nor may one that fell too far behind to keep its
     * WAL, which then counts from the log's start. */
    if (position || is_invalidated(slot))
        all->members[all->count++] = (struct standby){slot->name, slot->name, 0, position};
}

static void add_slots(struct standbys *all)
{
    LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
    for (int index = 0; index < max_replication_slots; index++) {
        ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[index];

        if (!slot->in_use)
            continue;
        SpinLockAcquire(&slot->mutex);
        ReplicationSlotPersistentData data = slot->data;
        int user = slot->active_pid;
        SpinLockRelease(&slot->mutex);
        add_slot(all, &data, user);
    }
    LWLockRelease(ReplicationSlotControlLock);
}

static bool lacks_synchronous(void)
{
    SyncRepStandbyData *candidates = NULL;

    if (RecoveryInProgress() || !SyncRepRequested() || !SyncRepConfig)
        return false;
    int count = SyncRepGetCandidateStandbys(&candidates);
    pfree(candidates);
    return count < SyncRepConfig->num_sync;
}

static bool is_connected(const struct standbys *all, const char *name)
{
    for (int index = 0; index < all->count; index++)
        if (all->members[index].pid && !pg_strcasecmp(NameStr(all->members[index].name), name))
            return true;
    return false;
}

/* The first that is not connected. If all are, one is still catching up, and the last is named. */
static void name_absent(struct standbys *all)
{
    const char *name = SyncRepConfig->member_names;

    for (int left = SyncRepConfig->nmembers; left > 1 && is_connected(all, name); left--)
        name += strlen(name) + 1;
    namestrcpy(&all->absent, name);
}

const struct standbys *standbys_read(void)
{
    static struct standbys all;

    if (!all.members)
        all.members = MemoryContextAlloc(
            TopMemoryContext, sizeof *all.members * (max_wal_senders + max_replication_slots));
    /* What is written, since asynchronous commits are flushed late and in lumps. */
    all.end = RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetXLogWriteRecPtr();
    all.lacks_synchronous = lacks_synchronous();
    all.count = 0;
    add_senders(&all);
    add_slots(&all);
    if (all.lacks_synchronous)
        name_absent(&all);
    return &all;
}
