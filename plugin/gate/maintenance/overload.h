/* The shipped test of whether a gate's monitor leaves room for a run. The library is built with it
 * too, for policies that have no `judge_load`. */
#ifndef PLUGIN_GATE_MAINTENANCE_OVERLOAD_H
#define PLUGIN_GATE_MAINTENANCE_OVERLOAD_H

#include <tidegate/policy/maintenance.h>

/* It must use no `config`, `scratch` or `metrics`, since those may be another policy's. */
const char *overload_judge(const struct tidegate_run_start *);

#endif
