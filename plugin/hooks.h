/* The hooks that the shipped policies are assembled from. */
#ifndef PLUGIN_HOOKS_H
#define PLUGIN_HOOKS_H

#include <tidegate/policy.h>

extern const struct tidegate_hook step_monitor_hook;
extern const struct tidegate_hook adaptive_monitor_hook;
extern const struct tidegate_hook cutover_hook;
extern const struct tidegate_hook maintenance_hook;
extern const struct tidegate_hook reassign_hook;
extern const struct tidegate_hook router_hook;

/* Shipped policies differ only in how they pace. */
#define SHARED_HOOKS &cutover_hook, &maintenance_hook, &reassign_hook, &router_hook

#endif
