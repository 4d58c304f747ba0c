#include "postgres_group.h"

static const struct tidegate_setting standby[] = {
    TIDEGATE_SETTING("name", TIDEGATE_TEXT, .help = "An application_name, or a slot's name."),
    {0},
};

const struct tidegate_setting postgres_settings[] = {
    [POSTGRES_INTERVAL] =
        TIDEGATE_SETTING("interval", TIDEGATE_DURATION, .preset = "100ms", .at_least = "10ms",
                         .at_most = "1m", .help = "The time between ticks."),
    [POSTGRES_QUANTILE] = TIDEGATE_SETTING(
        "quantile", TIDEGATE_NUMBER, .preset = "0.95", .above = "0", .at_most = "1",
        .help = "Which of the transactions' latencies is the signal."),
    [POSTGRES_BATCH] =
        TIDEGATE_SETTING("batch", TIDEGATE_DURATION, .preset = "25ms", .at_least = "1ms",
                         .at_most = "1m", .help = "A batch is this long's worth of the limit."),
    [POSTGRES_MAX_BATCH] =
        TIDEGATE_SETTING("max_batch", TIDEGATE_INTEGER, .preset = "10000", .at_least = "1",
                         .at_most = "1000000000", .help = "The largest batch."),
    [POSTGRES_IGNORED_STANDBYS] =
        TIDEGATE_SETTING("ignored_standbys", TIDEGATE_LIST, .members = standby,
                         .help = "The standbys and slots that standby_lag leaves out."),
    {0},
};
