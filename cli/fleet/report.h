/* How a fleet is doing, in `status` and in the metrics. */
#ifndef CLI_FLEET_REPORT_H
#define CLI_FLEET_REPORT_H

#include "fleet/fleet_state.h"

#include <tidegate/host.h>

extern const struct tidegate_metric fleet_metrics[];

/* It asks etcd for the members, unless this one is cut off. */
void fleet_reply_status(struct fleet *, struct tidegate_writer *);
void fleet_reply_monitor_status(struct fleet *, const char *monitor, struct tidegate_writer *);
void fleet_publish(struct fleet *, void (*add)(void *sink, const struct tidegate_sample *),
                   void *sink);

#endif
