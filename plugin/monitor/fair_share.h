/* The shipped rule for a monitor's clients. The library is built with it too, for policies that
 * have no `check`. */
#ifndef PLUGIN_MONITOR_FAIR_SHARE_H
#define PLUGIN_MONITOR_FAIR_SHARE_H

#include <tidegate/policy/monitor.h>

#define FAIR_SHARE_LAYOUT "fair_share/1"

/* It must use no `config`, `scratch` or `metrics`, since those may be another policy's. */
int fair_share_check(const struct tidegate_check *, struct tidegate_check_decision *);

#endif
