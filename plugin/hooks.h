/* The hooks that the shipped policies are assembled from. */
#ifndef PLUGIN_HOOKS_H
#define PLUGIN_HOOKS_H

#include <tidegate/policy.h>

extern const struct tidegate_hook step_monitor_hook;

#endif
