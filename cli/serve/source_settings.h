/* A source's keys, and the source that they describe. */
#ifndef CLI_SERVE_SOURCE_SETTINGS_H
#define CLI_SERVE_SOURCE_SETTINGS_H

#include "serve/series.h"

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
    SOURCE_QUERY,
    SOURCE_METRIC,
    SOURCE_LABELS,
    SOURCE_COMBINE,
    SOURCE_PER,
    SOURCE_IDLE,
    SOURCE_INTERVAL,
    SOURCE_FRESH,
    SOURCE_TIMESTAMPS,
    SOURCE_TOKEN_FILE,
    SOURCE_CA_FILE,
};

enum combine {
    COMBINE_NONE,
    COMBINE_SUM,
    COMBINE_MAX,
};

/* Why a query's NaN was taken for an idle service. */
enum idleness {
    IDLENESS_NONE,
    IDLENESS_ASSUMED, /* the file gives `idle` */
    IDLENESS_NO_DEMAND,
};

extern const struct tidegate_setting source_settings[];

struct source {
    enum source_key kind;
    const struct tidegate_value *const *keys;
    int64_t timeout_ms;
    /* Only a read touches these, and source_explain_nan between reads. */
    struct series_table series;
    struct series_table divisors; /* the series of `per` */
    struct tidegate_reading last_mean;
    bool is_under_stop_at;  /* its last reading was */
    bool gave_lower_bound;  /* its last reading was partial */
    enum idleness idleness; /* of its last read */
    /* Known if only a NaN kept the last read from giving this reading. */
    struct tidegate_reading if_idle;
    bool is_stamped;
    double measured_at; /* monotonic seconds */
};

/* `keys` then points into `settings`. */
int source_prepare(struct tidegate_prepare *, const struct tidegate_value *settings,
                   int64_t interval_ms, bool is_signal, struct source *);

#endif
