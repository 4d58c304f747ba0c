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
    [POSTGRES_VACUUM_MONITOR] =
        TIDEGATE_SETTING("vacuum_monitor", TIDEGATE_TEXT,
                         .help = "The monitor that paces VACUUM, in cost units a second."),
    [POSTGRES_AUTOVACUUM_MONITOR] =
        TIDEGATE_SETTING("autovacuum_monitor", TIDEGATE_TEXT,
                         .help = "The monitor that paces autovacuum. It may be the same one."),
    {0},
};

int postgres_prepare(void *context, struct tidegate_prepare *prepare)
{
    (void)context;
    for (int key = POSTGRES_VACUUM_MONITOR; key <= POSTGRES_AUTOVACUUM_MONITOR; key++) {
        const struct tidegate_value *monitor = prepare->settings->items[key];

        if (monitor->text && !prepare->defines(prepare, "monitors", monitor->text))
            return prepare->refuse(prepare, monitor, "there is no monitor named \"%s\"",
                                   monitor->text);
    }
    return TIDEGATE_OK;
}
