/* Declaring metrics. */
#ifndef TIDEGATE_METRIC_H
#define TIDEGATE_METRIC_H

#include <tidegate/base.h>

/* The most metrics that one hook may declare. */
#define TIDEGATE_METRICS_MAX 32

enum tidegate_metric_type {
    TIDEGATE_GAUGE = 1,
    TIDEGATE_COUNTER, /* only grows, and its name ends in "_total" */
};

/* One row of a constant table, which ends with a row of zeros. Hosts publish a policy's metric
 * as tidegate_policy_POLICY_NAME, labelled with the instance. */
struct tidegate_metric {
    uint32_t size;
    uint32_t type;    /* enum tidegate_metric_type */
    const char *name; /* lower-case letters, digits and underscores */
    const char *help;
};

#define TIDEGATE_METRIC(metric_name, metric_type, metric_help)                                     \
    {                                                                                              \
        sizeof(struct tidegate_metric), (metric_type), (metric_name), (metric_help)                \
    }

#endif
