/* What a source remembers of each series between reads, and their total at each read. A file, a
 * command or a probe has one series, with no labels. */
#ifndef CLI_SERVE_SERIES_H
#define CLI_SERVE_SERIES_H

#include "serve/observation.h"
#include "util/id_table.h"

#include <tidegate/monitor.h>

/* Zeroed, it is empty. It must not move while it has series. */
struct series_table {
    struct id_table by_labels;
    uint64_t reads; /* failed ones too */
};

enum series_kind {
    SERIES_GAUGE,
    SERIES_RATE,
    SERIES_PART_OF_MEAN,
};

struct series_rules {
    enum series_kind kind;
    bool takes_max; /* otherwise the sum */
    bool is_live;   /* a value is never a cached copy */
    double scale;
    double stale_after; /* seconds */
    /* While the job is stopped: a series that is lost at this level or above is remembered. */
    struct tidegate_reading stop_at;
    double read_at; /* monotonic seconds */
};

struct series_total {
    size_t count;     /* of the series that are in it */
    double value;     /* scaled; of counters, their rate */
    double growth;    /* of counters since the last read, not scaled */
    bool has_gaps;    /* a series is not in it */
    bool is_unsure;   /* the counters' rate may be higher */
    bool awaits_move; /* a counter with no rate has stood still for many reads */
    bool is_stamped;
    double measured_at; /* the oldest, in monotonic seconds */
};

/* Takes in one read. Where the total has gaps for a reason that a user should hear, that goes in
 * `cause`, unless it already holds one. */
struct series_total series_update(struct series_table *, const struct observations *,
                                  const struct series_rules *, struct tidegate_error *cause);

/* Notes a read that found nothing. That shows no series to be gone. */
void series_miss(struct series_table *);

/* After an update of both, gives each of `sums` its own mean as its level. */
void series_note_means(struct series_table *sums, const struct series_table *counts,
                       double all_counts_growth, double scale);

/* Forgets each series that the last read did not find. */
void series_forget_lost(struct series_table *);

void series_free(struct series_table *);

#endif
