/* Reading the host's metrics. A series is spelled as in the Prometheus text, less "tidegate_",
 * with ' for each ": "monitor_limit{monitor='m'}". */
#ifndef SUPPORT_METRICS_H
#define SUPPORT_METRICS_H

#include <stdbool.h>

bool has_metric(const char *series);
double metric(const char *series);

/* NaN equals NaN here. */
void expect_metric(const char *series, double value);

#endif
