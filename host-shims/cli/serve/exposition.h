/* Finding a metric in a page of Prometheus text. */
#ifndef SERVE_EXPOSITION_H
#define SERVE_EXPOSITION_H

#include <tidegate/settings.h>

enum combine {
    COMBINE_NONE,
    COMBINE_SUM,
    COMBINE_MAX,
};

struct series_query {
    const char *metric;
    const struct tidegate_value *labels; /* a map of text; a series may have more */
    enum combine combine;
};

struct series_total {
    double value;
    size_t matches;
    /* Of the matches that have a timestamp, in Unix milliseconds; 0 if none has. */
    double stamp; /* the oldest */
    double mean_stamp;
    size_t stamp_count;
};

/* Fails unless a series matches and every match is a finite number. */
bool exposition_find(const char *page, const struct series_query *, struct series_total *,
                     struct tidegate_error *);

bool exposition_is_name(const char *text);

#endif
