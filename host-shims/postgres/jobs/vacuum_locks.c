#include "vacuum_locks.h"

#include <miscadmin.h>
#include <storage/lock.h>
#include <storage/proc.h>
#include <utils/wait_event.h>

typedef void (*lock_visitor)(const PROCLOCK *, void *context);

static void visit_partition(int partition, lock_visitor visit, void *context)
{
#if PG_VERSION_NUM < 160000
    const SHM_QUEUE *head = &MyProc->myProcLocks[partition];
    const Size link = offsetof(PROCLOCK, procLink);

    for (const PROCLOCK *held = (PROCLOCK *)SHMQueueNext(head, head, link); held;
         held = (PROCLOCK *)SHMQueueNext(head, &held->procLink, link))
        visit(held, context);
#else
    dlist_iter each;

    dlist_foreach(each, &MyProc->myProcLocks[partition])
        visit(dlist_container(PROCLOCK, procLink, each.cur), context);
#endif
}

/* It skips weak locks on the fast path, but whoever waits for one first moves it to these lists. */
static void visit_own_locks(lock_visitor visit, void *context)
{
    for (int partition = 0; partition < NUM_LOCK_PARTITIONS; partition++) {
        LWLockAcquire(LockHashPartitionLockByIndex(partition), LW_SHARED);
        visit_partition(partition, visit, context);
        LWLockRelease(LockHashPartitionLockByIndex(partition));
    }
}

static void add_if_vacuumed(const PROCLOCK *held, void *context)
{
    List **tables = context;
    const LOCKTAG *tag = &held->tag.myLock->tag;

    if (tag->locktag_type == LOCKTAG_RELATION &&
        held->holdMask & LOCKBIT_ON(ShareUpdateExclusiveLock))
        *tables = lappend_oid(*tables, tag->locktag_field2);
}

List *vacuum_locked_tables(void)
{
    List *tables = NIL;

    visit_own_locks(add_if_vacuumed, (void *)&tables);
    return tables;
}

/* Any other is meant to be brief, such as the lock for truncating a table, for extending a file, or
 * for emptying a GIN index's pending list. Writers do not wait for that last one, but let the list
 * grow. */
static bool is_lasting(const LOCKTAG *tag, LOCKMODE mode)
{
    if (tag->locktag_type == LOCKTAG_RELATION)
        return mode <= ShareUpdateExclusiveLock;
    return tag->locktag_type == LOCKTAG_VIRTUALTRANSACTION || tag->locktag_type == LOCKTAG_OBJECT ||
           tag->locktag_type == LOCKTAG_ADVISORY;
}

static void note_if_in_the_way(const PROCLOCK *held, void *context)
{
    bool *is_in_the_way = context;
    const LOCK *lock = held->tag.myLock;
    LockMethod method = GetLocksMethodTable(lock);

    for (LOCKMODE mode = 1; mode <= method->numLockModes; mode++)
        if (held->holdMask & LOCKBIT_ON(mode) &&
            (method->conflictTab[mode] & lock->waitMask || !is_lasting(&lock->tag, mode)))
            *is_in_the_way = true;
}

bool vacuum_is_in_the_way(void)
{
    /* In a lock's queue, it holds up those behind it. */
    bool is_in_the_way = MyProc->waitLock != NULL;

    visit_own_locks(note_if_in_the_way, &is_in_the_way);
    return is_in_the_way;
}

bool vacuum_may_block_cleanup(void)
{
    for (int slot = 0; slot < MaxBackends; slot++) {
        const volatile PGPROC *process = &ProcGlobal->allProcs[slot];
        /* By name, since the constant's differs between releases. */
        const char *type = pgstat_get_wait_event_type(process->wait_event_info);

        if (type && !strcmp(type, "BufferPin"))
            return true;
    }
    return false;
}
