#include "redis_group.h"

const struct tidegate_setting redis_settings[] = {
    [REDIS_INTERVAL] =
        TIDEGATE_SETTING("interval", TIDEGATE_DURATION, .preset = "100ms", .at_least = "10ms",
                         .at_most = "10s", .help = "How often the monitor ticks while a job runs."),
    [REDIS_BATCH] = TIDEGATE_SETTING("batch", TIDEGATE_INTEGER, .preset = "100", .at_least = "1",
                                     .at_most = "10000",
                                     .help = "The most keys to scan before clients get a turn."),
    [REDIS_FAILOVER_PAUSE] = TIDEGATE_SETTING(
        "failover_pause", TIDEGATE_DURATION, .preset = "5s", .at_least = "1ms", .at_most = "1h",
        .help = "The longest that writes wait for the replica "
                "once the gate has opened."),
    {0},
};

const struct tidegate_metric redis_metrics[] = {
    [REDIS_OPEN_JOBS] =
        TIDEGATE_METRIC("tidegate_redis_open_jobs", TIDEGATE_GAUGE, "Jobs running or queued."),
    [REDIS_DELETED_KEYS] = TIDEGATE_METRIC("tidegate_redis_deleted_keys_total", TIDEGATE_COUNTER,
                                           "Keys that jobs have deleted."),
    {0},
};
