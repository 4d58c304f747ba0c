/* All that a host needs around a monitor, since ABI 1.1:
 *
 *   a meter   turns the foreground's requests into `signal` and `demand`, and tells idle from stuck
 *             (a quota meter adds `quota_use`)
 *   a ticker  says when to take those readings and tick
 *   a pacer   keeps one job to the limit, sizes its batches, and gives `used` and `remaining`
 *
 * Several pacers may share a meter and a ticker. Each struct starts as zeros and holds no pointer,
 * so it may live in memory that processes share. Its members are the library's, unless they say
 * otherwise. Only tidegate_pacer_tick needs a library to be open. Times are microseconds on one
 * monotonic clock, above 0. */
#ifndef TIDEGATE_HOST_PACER_H
#define TIDEGATE_HOST_PACER_H

#include <tidegate/host/meters.h>
#include <tidegate/host/monitor.h>

/* How long clients wait, to within about 6%, counting the requests that a stall kept from being
 * sent. Any number of threads may count and add with no lock, while one takes. */
struct tidegate_meter {
    uint64_t ended;
    uint64_t held_up;
    uint64_t weights[256];
    float earlier[256];
    int64_t longest_unfinished;
    int64_t taken_at;
    uint64_t ended_at_take;
    struct tidegate_reading to_repeat;
    uint64_t reserved[8];
};

/* The usual rate of one source of requests, which says how many a long wait held up. A host that
 * cannot tell its connections apart may use one for all. One thread at a time may use it. */
struct tidegate_connection {
    int64_t timed_at;
    uint64_t meter_ended;
    uint64_t skipped;
    double span;
    double own_requests;
    double all_requests;
    uint64_t reserved[2];
};

/* A request has ended. `waited` includes any time that it was throttled or had no core. If the
 * server fell behind its usual rate meanwhile, it also counts for each request that its connection
 * would have sent, with waits that fall off evenly. A slow query among fast ones counts once.
 * Threads may share the meter, but not the connection. [one-thread] */
TIDEGATE_API void tidegate_meter_add(struct tidegate_meter *meter,
                                     struct tidegate_connection *connection, int64_t now,
                                     int64_t waited);

/* A request has ended that was not timed. The connection's next timed one stands for it too, so
 * choose which to time before their lengths are known. As above, the meter may be shared.
 * [one-thread] */
TIDEGATE_API void tidegate_meter_skip(struct tidegate_meter *meter,
                                      struct tidegate_connection *connection);

/* For a host that has only totals. The first counts ended requests, for `demand`. The second gives
 * the waits of `requests`, spread evenly; for a mean, pass it as both ends. [thread-safe] */
TIDEGATE_API void tidegate_meter_count(struct tidegate_meter *meter, uint64_t requests);
/* [thread-safe] */
TIDEGATE_API void tidegate_meter_add_waits(struct tidegate_meter *meter, double requests,
                                           int64_t shortest, int64_t longest);

/* Just before each take, the taker tells of every request that has not ended. One that holds
 * others up counts as in tidegate_meter_add. `is_blocked` says that it does, as when it waits for a
 * lock. Without that, it counts if the server has fallen behind, and after ten seconds only as one
 * request. Any other counts only if none has ended. The connection may be a copy, or NULL.
 * [one-thread] */
TIDEGATE_API void tidegate_meter_add_unfinished(struct tidegate_meter *meter,
                                                const struct tidegate_connection *connection,
                                                int64_t now, int64_t waited, bool is_blocked);

/* Sets `signal` to a quantile of the waits since the last take, in milliseconds, and `demand`,
 * which the first take lacks. Too few requests for that quantile are made up from about the last
 * second, except in a stall. If none ended, the signal is the longest unfinished wait. With none of
 * those it repeats once, since a gap may be the start of a stall, and is then 0. [one-thread] */
TIDEGATE_API void tidegate_meter_take(struct tidegate_meter *meter, int64_t now, double quantile,
                                      struct tidegate_readings *readings);

/* For a host that runs inside the server. */
struct tidegate_quota_meter {
    int64_t searched_at;
    int64_t taken_at;
    int64_t usage;
    int64_t period;
    double cores;
    struct tidegate_reading last;
    char folder[512];
    uint64_t reserved[4];
};

/* Gives `quota_use` since the last take, for the tightest CPU quota of the calling process's cgroup
 * and those above it, v1 or v2, under /sys/fs/cgroup. It sees a changed quota within two seconds.
 * The reading is missing if there is no quota, and at the first take. It reads the kernel's files,
 * never a disk. [one-thread] */
TIDEGATE_API struct tidegate_reading tidegate_quota_meter_take(struct tidegate_quota_meter *meter,
                                                               int64_t now);

/* The same for a host outside the server. `cgroup` is the absolute path of the server's cgroup
 * folder, or NULL for the caller's own. [one-thread] */
TIDEGATE_API struct tidegate_reading
tidegate_quota_meter_take_from(struct tidegate_quota_meter *meter, const char *cgroup, int64_t now);

struct tidegate_ticker {
    int64_t began_at;
    int64_t postponed_to;
    uint64_t reserved[2];
};

/* How long until the next tick. It answers 0 once for each, and the first is an `interval` after
 * the first call. Ticks that were missed are not made up. [one-thread] */
TIDEGATE_API int64_t tidegate_ticker_wait(struct tidegate_ticker *ticker, int64_t now,
                                          int64_t interval);

/* Any number of workers may share one, under a lock of the host's. It starts paused. */
struct tidegate_pacer {
    /* The host may set these two at any time. */
    int64_t batch_time; /* a batch is this long's worth of the limit; 0 means 10 ms */
    int64_t max_batch;  /* 0 means no bound */

    struct tidegate_budget budget;
    struct tidegate_reading remaining;
    int64_t asked_at;
    double granted;
    uint64_t reserved[7];
};

/* One of the two is 0. */
struct tidegate_turn {
    int64_t batch; /* the units to do now */
    int64_t wait;  /* INT64_MAX while the limit is 0 */
};

/* The limit may change during a wait, so ask again after each tick, or sleep in short steps. If
 * the limit falls, the last batch that was granted costs at most four of the new, smaller ones.
 * [one-thread] */
TIDEGATE_API struct tidegate_turn tidegate_pacer_ask(struct tidegate_pacer *pacer, int64_t now);

/* Charges work that has been done. A missing `remaining` keeps the last one. [one-thread] */
TIDEGATE_API void tidegate_pacer_report(struct tidegate_pacer *pacer, int64_t now, double done,
                                        struct tidegate_reading remaining);

/* Whether a worker has asked in the last two seconds. If not, a host may measure less.
 * [one-thread] */
TIDEGATE_API bool tidegate_pacer_has_work(const struct tidegate_pacer *pacer, int64_t now);

/* A tick's first and last steps, for a host that must not hold its lock through the one between.
 * The first sets `used`, and `remaining` if it was reported. The last also serves to apply a pause
 * or a reload at once. [one-thread] */
TIDEGATE_API void tidegate_pacer_take(struct tidegate_pacer *pacer, int64_t now,
                                      struct tidegate_readings *readings);
/* [one-thread] */
TIDEGATE_API void tidegate_pacer_set_limit(struct tidegate_pacer *pacer, int64_t now,
                                           int64_t limit);

/* Takes, calls tidegate_monitor_tick with TIDEGATE_NOW, and applies the limit. [one-thread] */
TIDEGATE_API int tidegate_pacer_tick(struct tidegate_pacer *pacer, struct tidegate_monitor *monitor,
                                     int64_t now, struct tidegate_readings *readings,
                                     struct tidegate_pace *pace, struct tidegate_error *error);

#endif
