/* How a fleet's limit is divided among its members. */
#ifndef PLUGIN_MONITOR_DIVISION_H
#define PLUGIN_MONITOR_DIVISION_H

#include <tidegate/policy/monitor.h>

int divide_by_demand(const struct tidegate_division *, int64_t *shares);

#endif
