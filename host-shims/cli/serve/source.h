/* Where `serve` gets a monitor's readings. */
#ifndef SERVE_SOURCE_H
#define SERVE_SOURCE_H

#include <stdatomic.h>
#include <tidegate/monitor.h>
#include <tidegate/settings.h>

enum source_key {
    /* A source has exactly one of these. */
    SOURCE_PRESSURE,
    SOURCE_FILE,
    SOURCE_COMMAND,
    SOURCE_PROBE,
    SOURCE_PROMETHEUS,
    SOURCE_KIND_COUNT,

    SOURCE_TIMEOUT = SOURCE_KIND_COUNT,
    SOURCE_SCALE,
    SOURCE_RATE,
    SOURCE_STALL,
    SOURCE_MAX_AGE,
    SOURCE_METRIC,
    SOURCE_LABELS,
    SOURCE_COMBINE,
    SOURCE_PER,
    SOURCE_IDLE,
    SOURCE_INTERVAL,
    SOURCE_FRESH,
};

extern const struct tidegate_setting source_settings[];

/* Counters as they were read, from which the next read takes a difference. */
struct source_sample {
    bool known;
    double read_at; /* monotonic seconds */
    double age;     /* seconds from its measurement until then */
    /* By the source's own clock, in milliseconds; 0 if it gave none. */
    double stamp;      /* of the oldest series */
    double mean_stamp; /* of all, and only if each has one */
    double value;
    double per;
    double series; /* how many were combined */
};

struct source {
    enum source_key kind;
    const struct tidegate_value *const *keys;
    int64_t timeout_ms;
    /* Only a read touches these. */
    struct source_sample previous;
    struct tidegate_reading last; /* what `previous` gave */
};

/* `keys` then points into `settings`. */
int source_prepare(struct tidegate_prepare *, const struct tidegate_value *settings,
                   int64_t interval_ms, struct source *);

/* Blocks, so it runs on a thread of its own. A missing reading comes with its cause, unless the
 * source only needs a second sample. */
struct tidegate_reading source_read(struct source *, const atomic_bool *cancelled,
                                    struct tidegate_error *cause);

/* When the value of the read that has just returned was measured, in monotonic milliseconds.
 * False if it may be a copy of an older one. */
bool source_measured_at(const struct source *, int64_t *at);

/* What a read that outlasts its timeout stands for. */
struct tidegate_reading source_timed_out(const struct source *);

#endif
