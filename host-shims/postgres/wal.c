#include "wal.h"

#include <access/xlog.h>
#include <access/xlogrecovery.h>
#include <fmgr.h>
#include <replication/walsender.h>
#include <replication/walsender_private.h>
#include <utils/pg_lsn.h>

/* The server's own lags are times, which are null when a receiver is frozen. The end is what
 * is written, since asynchronous commits are flushed late and in lumps. */
uint64 wal_standby_lag(void)
{
    XLogRecPtr end = RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetXLogWriteRecPtr();
    XLogRecPtr slowest = end;

    for (int index = 0; index < max_wal_senders; index++) {
        WalSnd *sender = &WalSndCtl->walsnds[index];

        SpinLockAcquire(&sender->mutex);
        /* A backup or an archiver replays nothing. */
        if (sender->pid && sender->apply != InvalidXLogRecPtr)
            slowest = Min(slowest, sender->apply);
        SpinLockRelease(&sender->mutex);
    }
    return end - slowest;
}

/* A position that covers every commit, asynchronous ones too, and that a standby can reach. The
 * insert position is no such thing: on an idle server it may lie past the last record. */
PG_FUNCTION_INFO_V1(tidegate_sql_flush_wal);
Datum tidegate_sql_flush_wal(PG_FUNCTION_ARGS pg_attribute_unused())
{
    if (RecoveryInProgress())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("this server is a standby"), errhint("Ask the gate on the primary."));
    XLogFlush(GetLastImportantRecPtr() + 1);
    PG_RETURN_LSN(GetFlushRecPtr(NULL));
}
