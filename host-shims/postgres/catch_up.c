#include "catch_up.h"

#include "shared.h"

#include <replication/walsender.h>
#include <utils/memutils.h>

/* Times are in microseconds. */
enum {
    /* Half of the default `max_standby_streaming_delay`. */
    TURN = 15000000,
    /* The WAL received may end inside a record, which cannot be replayed yet. */
    PARTIAL_RECORD = XLOG_BLCKSZ,
    /* In a fast stream, a standby that keeps up still reports its last flush as not replayed. So
     * it also counts as level after trailing by one flush, of at most this size, for this long. */
    CLOSE = 1 << 20,
    CLOSE_FOR = 1000000,
};

struct sender {
    int pid;
    int64 read_at;
    int64 level_at;
    int64 far_at;
    XLogRecPtr flush;
    XLogRecPtr flush_before; /* the last that differed */
};

/* In the order of the server's own. */
static struct sender *senders;

void catch_up_follow(int index, int pid, XLogRecPtr flush, XLogRecPtr apply)
{
    if (!senders)
        senders = MemoryContextAllocZero(TopMemoryContext, sizeof *senders * max_wal_senders);
    struct sender *sender = &senders[index];
    int64 now = monotonic_us();
    /* A logical subscriber flushes after it applies, so it is always level. */
    uint64 unreplayed = flush - Min(apply, flush);

    if (pid != sender->pid)
        *sender = (struct sender){.pid = pid, .level_at = now};
    if (flush != sender->flush)
        sender->flush_before = sender->flush;
    sender->flush = flush;
    sender->read_at = now;
    if (unreplayed > CLOSE || apply < sender->flush_before)
        sender->far_at = now;
    if (unreplayed <= PARTIAL_RECORD || now - sender->far_at >= CLOSE_FOR)
        sender->level_at = now;
}

int64 catch_up_behind_for(int pid)
{
    for (int index = 0; pid && index < max_wal_senders; index++)
        if (senders[index].pid == pid)
            return senders[index].read_at - senders[index].level_at;
    return 0;
}

/* Jobs and the standby take turns, because one whose replay is paused or delayed is never level. */
bool catch_up_is_due(int64 behind_for)
{
    return behind_for / TURN % 2 == 1;
}
