/* The settings in the configuration file's `redis` group, and the module's metrics. */
#ifndef LIB_HOST_GROUPS_REDIS_GROUP_H
#define LIB_HOST_GROUPS_REDIS_GROUP_H

#include <tidegate/metric.h>
#include <tidegate/settings.h>

#define REDIS_GROUP "redis"

enum {
    REDIS_INTERVAL,
    REDIS_BATCH,
    REDIS_FAILOVER_PAUSE,
};
extern const struct tidegate_setting redis_settings[];

enum {
    REDIS_OPEN_JOBS,
    REDIS_DELETED_KEYS,
};
extern const struct tidegate_metric redis_metrics[];

#endif
