/* How much of its CPU quota a cgroup uses. */
#include "util/cgroup.h"

#include <string.h>
#include <tidegate/host/pacer.h>

enum {
    /* A quota can be set or changed at any time. In microseconds. */
    SEARCH_PERIOD = 2000000,
};

struct tidegate_reading tidegate_quota_meter_take(struct tidegate_quota_meter *meter, int64_t now)
{
    return tidegate_quota_meter_take_from(meter, NULL, now);
}

struct tidegate_reading tidegate_quota_meter_take_from(struct tidegate_quota_meter *meter,
                                                       const char *cgroup, int64_t now)
{
    if (!meter->searched_at || now - meter->searched_at >= SEARCH_PERIOD) {
        struct cpu_quota quota = cgroup ? cgroup_find_quota_above(cgroup) : cgroup_find_quota("");

        if (strcmp(quota.folder, meter->folder) != 0)
            meter->taken_at = 0;
        memcpy(meter->folder, quota.folder, sizeof meter->folder);
        meter->cores = quota.cores;
        meter->period = quota.period;
        meter->searched_at = now;
    }
    if (!(meter->cores > 0))
        return (struct tidegate_reading){0};
    /* A server spends each period's quota in a burst. A much shorter interval would see only the
     * burst or only the wait after it, so the last reading is repeated. */
    if (meter->taken_at && now - meter->taken_at < meter->period * 3 / 4)
        return meter->last;

    int64_t usage = cgroup_cpu_usage(meter->folder);
    meter->last = (struct tidegate_reading){0};
    if (meter->taken_at && usage >= meter->usage)
        meter->last = (struct tidegate_reading){
            true, (double)(usage - meter->usage) / (double)(now - meter->taken_at) / meter->cores};
    meter->usage = usage;
    meter->taken_at = usage < 0 ? 0 : now;
    return meter->last;
}
