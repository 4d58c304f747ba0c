/* What the server's processes share. Only the worker opens the library. */
#ifndef POSTGRES_SHARED_H
#define POSTGRES_SHARED_H

#include "util/monotonic.h"

#include <postgres.h>

#include <stdalign.h>
#include <storage/dsm.h>
#include <storage/latch.h>
#include <storage/lwlock.h>
#include <tidegate/host/pacer.h>

enum {
    PACERS_MAX = 32,
    REQUESTS_MAX = 64,
    MAILBOX_BYTES = 256 << 10,
};

/* Spends one monitor's limit, for all the backends that call pace() with its name. */
struct named_pacer {
    char monitor[TIDEGATE_NAME_MAX + 1];
    struct tidegate_pacer pacer;
};

/* The monitors that pace vacuums. An empty name leaves that kind to the server. */
struct vacuum_monitors {
    char manual[TIDEGATE_NAME_MAX + 1];
    char automatic[TIDEGATE_NAME_MAX + 1];
};

struct pacer_table {
    struct vacuum_monitors vacuums;
    int count;
    struct named_pacer members[PACERS_MAX];
};

/* Room for one request and its answer. Making a segment for each would be most of their cost. */
struct mailbox {
    bool has_sender;
    bool is_posted;
    bool has_worker;
    alignas(8) char bytes[MAILBOX_BYTES]; /* its holders use these with no lock */
};

/* Only its backend writes it. The worker reads it with no lock, as an estimate may be torn. */
struct backend {
    pg_atomic_uint32 pid;    /* 0 unless it counts as foreground */
    int64 skipped_statement; /* when the last statement that does not count began, as a timestamp */
    bool expects_batch;      /* its next transaction that writes does not count */
    bool vacuums_several;    /* its last VACUUM was for several tables or partitions */
    struct tidegate_connection connection;
    char padding[PG_CACHE_LINE_SIZE];
};

/* Times are those of monotonic_us. */
struct shared {
    LWLock *lock; /* guards all down to `meter` */

    Latch *worker;                    /* NULL while there is none */
    uint64 worker_exits;              /* tells a caller that its request is lost */
    int64 limits_expire_at;           /* so that jobs stop if the worker hangs */
    struct tidegate_error load_error; /* has a code until a file has been accepted */
    struct pacer_table pacers;

    int request_count;
    dsm_handle requests[REQUESTS_MAX];
    struct mailbox mailbox;

    struct tidegate_meter meter;
    pg_atomic_uint32 stride; /* one foreground transaction in this many is timed */
    struct backend backends[FLEXIBLE_ARRAY_MEMBER];
};

/* NULL unless the library was preloaded. */
extern struct shared *shared;

/* tidegate.worker_timeout, in milliseconds. */
extern int worker_timeout;

void shared_install(void);
void shared_require(void);

/* Sleeps until the latch is set, for that many microseconds at most, and serves interrupts. */
void wait_for_latch(int64 longest);

/* Raises an error once the worker has been silent for tidegate.worker_timeout. */
void check_worker_timeout(int64 silent_since);

#endif
