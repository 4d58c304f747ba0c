/* Publishing the metrics of the library and of every loaded policy. */
#ifndef TIDEGATE_HOST_METRICS_H
#define TIDEGATE_HOST_METRICS_H

#include <tidegate/host/library.h>
#include <tidegate/metric.h>

struct tidegate_label {
    const char *name;
    const char *value; /* raw text, for the host to escape */
};

/* Valid only during the visit. */
struct tidegate_sample {
    uint32_t size;
    const struct tidegate_metric *metric; /* with its full name, "tidegate_..." */
    const struct tidegate_label *labels;
    size_t label_count;
    double value; /* NaN for a missing reading */
};

/* Takes a snapshot and then visits it, with no lock held. One metric's samples come together,
 * and one instance's samples agree with each other. Fails only with TIDEGATE_NO_MEMORY.
 * [thread-safe] */
TIDEGATE_API int tidegate_each_sample(struct tidegate *library,
                                      void (*visit)(void *context,
                                                    const struct tidegate_sample *sample),
                                      void *context);

/* The same in the Prometheus text format. The caller calls free(). NULL means no memory.
 * [thread-safe] */
TIDEGATE_API char *tidegate_metrics_text(struct tidegate *library);

#endif
