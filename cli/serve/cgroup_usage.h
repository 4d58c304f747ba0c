/* How much of its limit a job takes, by the counters of the cgroup that an actuator writes to. */
#ifndef CLI_SERVE_CGROUP_USAGE_H
#define CLI_SERVE_CGROUP_USAGE_H

#include "serve/actuator.h"

#include <tidegate/monitor.h>

enum {
    CGROUP_COUNTERS_MAX = 4
};

struct cgroup_counters {
    bool known;
    double at; /* monotonic seconds */
    double values[CGROUP_COUNTERS_MAX];
};

struct cgroup_usage {
    const struct actuator *actuator; /* one that limits a cgroup */
    struct cgroup_counters previous; /* only a read touches it */
};

/* Whether it passes the limit to a file that is named as a cgroup's controls are. */
bool cgroup_is_limited_by(const struct actuator *);

/* The highest use under any of these actuators, or missing if one's is not known. It is known in
 * the limit's unit for `io.max` and `cpu.max`, from the second read on, and is 0 for any cgroup
 * that is empty. Blocks, so it runs on a thread of its own. */
struct tidegate_reading cgroup_usage_read(struct cgroup_usage *, size_t count);

#endif
