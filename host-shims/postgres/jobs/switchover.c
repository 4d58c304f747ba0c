/* The end of the write-ahead log, for the gate. */
#include <postgres.h>

#include <access/xlog.h>
#include <fmgr.h>
#include <utils/pg_lsn.h>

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
