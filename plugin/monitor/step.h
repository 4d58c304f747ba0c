/* The step rule's keys, for a policy that takes the same files but has no use for them. */
#ifndef PLUGIN_MONITOR_STEP_H
#define PLUGIN_MONITOR_STEP_H

#include <tidegate/policy.h>

extern const struct tidegate_setting step_unused_settings[];

/* Refuses what the step rule would, so that a swap back is never refused. */
int step_check_keys(struct tidegate_prepare *, const struct tidegate_bounds *);

#endif
