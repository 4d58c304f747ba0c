/* Collecting samples under the instances' locks, to be visited with none held. */
#ifndef LIB_METRICS_SNAPSHOT_H
#define LIB_METRICS_SNAPSHOT_H

#include <tidegate/host/metrics.h>

extern const struct tidegate_metric library_metrics[];

/* Labels each sample with the instance being collected. */
struct sample_writer;

/* Label values and `metric` are copied; label names must be constant. A failed allocation fails
 * the whole snapshot. */
void sample_add(struct sample_writer *, const struct tidegate_metric *metric, double value);
void sample_add_labelled(struct sample_writer *, const struct tidegate_metric *metric, double value,
                         const struct tidegate_label *labels, size_t label_count);

#endif
