/* When jobs should give a standby time to replay all that it has received. The worker's.
 *
 * A standby lets a query hold up replay for `max_standby_streaming_delay`, counted from when replay
 * was last level with the WAL received. A job that kept the lag steady would use that time up, and
 * the standby would then cancel every conflicting query at once. */
#ifndef POSTGRES_CATCH_UP_H
#define POSTGRES_CATCH_UP_H

#include <postgres.h>

#include <access/xlogdefs.h>

/* Call it at each tick for each of the server's WAL senders, with its standby's last report. */
void catch_up_follow(int index, int pid, XLogRecPtr flush, XLogRecPtr apply);

/* Microseconds since this WAL sender's standby was last level. 0 if there is no such sender. */
int64 catch_up_behind_for(int pid);

bool catch_up_is_due(int64 behind_for);

#endif
