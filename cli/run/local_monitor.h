/* The monitor that `run` and `throttle` keep in their own process. */
#ifndef CLI_RUN_LOCAL_MONITOR_H
#define CLI_RUN_LOCAL_MONITOR_H

#include "run/pacing_config.h"
#include "run/quota_guard.h"
#include "run/sampler.h"

/* Start it as zeros. Once it has started, only its ticking thread changes it. */
struct local_monitor {
    struct pacing_state *state;
    struct pacing_config config;
    struct tidegate_monitor *monitor;
    struct sampler sampler;
    char *cgroup; /* the service's; NULL for this process's own */
    struct tidegate_quota_meter quota;
    struct quota_guard guard;

    bool is_pacing;     /* until then the job runs at its ceiling */
    double recent_rate; /* of the work */
    int64_t missing_since;
};

/* Both return an exit code. Close it even after a failure, once its threads have ended. */
int local_monitor_open(struct local_monitor *, struct pacing_state *, const struct arguments *);
int local_monitor_start(struct local_monitor *);
void local_monitor_close(struct local_monitor *);

#endif
