/* Makes readings by polling a daemon that shows only totals of its ended requests.
 *
 * Totals miss most of a stall: clients hold back all but a few requests, and the daemon starts no
 * clock for one that it has not read. So there are two meters. `requests` has the mean wait of the
 * requests that ended between two polls. `stalls` has, for each poll, how long the daemon had then
 * been held up. The signal is the worse of their 99th percentiles.
 *
 * It starts as zeros. One thread at a time may use it. Times are microseconds. */
#ifndef JVM_BINDING_SENSOR_H
#define JVM_BINDING_SENSOR_H

#include <tidegate/host/pacer.h>

struct snapshot {
    /* These three are totals since any fixed time. */
    int64_t requests;
    int64_t waited;
    int64_t work; /* of the job, in the unit that its limit is a rate of */

    int64_t stuck; /* the longest that a handler has had a request and not run */
    bool has_queue;
};

struct sensor {
    struct tidegate_meter requests;
    struct tidegate_meter stalls;
    struct tidegate_quota_meter quota;
    struct tidegate_pacer pacer;
    struct tidegate_ticker ticker;
    struct snapshot last;
    int64_t polled_at;
    int64_t ended_at;
    int64_t queue_moved_at;
    int64_t busy; /* the monitor's level for the signal, which the owner sets; 0 for none */
    /* How much of this tick each meter has spent at or over `busy`. */
    int64_t busy_stall_time;
    int64_t busy_request_time;
    bool had_requests;
};

void sensor_poll(struct sensor *, int64_t now, struct snapshot);

/* How long to sleep before the next poll. With an `interval`, 0 means that a tick is due.
 *
 * A tick comes early once its signal is sure to reach `busy`, whatever the rest of the interval
 * brings. Waiting would only keep the clients slow for longer. */
int64_t sensor_wait(struct sensor *, int64_t now, int64_t interval);

/* Sets `signal`, `demand`, `used` and `quota_use`. */
void sensor_take(struct sensor *, int64_t now, struct tidegate_readings *);

#endif
