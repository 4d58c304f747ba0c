/* The shipped rule for a monitor's clients. The library is built with it too, for policies that
 * have no `check`. */
#ifndef PLUGIN_MONITOR_DUTY_CYCLE_H
#define PLUGIN_MONITOR_DUTY_CYCLE_H

#include <tidegate/policy/monitor.h>

#define DUTY_CYCLE_LAYOUT "duty_cycle/1"

/* It must use no `config`, `scratch` or `metrics`, since those may be another policy's. */
int duty_cycle_check(const struct tidegate_check *, struct tidegate_check_decision *);

#endif
