#include "pulsar_group.h"

#include <string.h>

enum {
    DRAIN_ID,
    DRAIN_INTERVAL,
};

const struct tidegate_setting pulsar_settings[] = {
    [DRAIN_ID] = TIDEGATE_SETTING(
        "drain_id", TIDEGATE_TEXT,
        .help = "Starts a drain of the legacy coordinator: a cut-over with this id in the gate "
                "`drain`."),
    [DRAIN_INTERVAL] = TIDEGATE_SETTING(
        "drain_interval", TIDEGATE_DURATION, .preset = "5s", .at_least = "100ms", .at_most = "1m",
        .help = "The time between a drain's readings of the coordinators."),
    {0},
};

int pulsar_prepare(void *context, struct tidegate_prepare *prepare)
{
    const struct tidegate_value *id = prepare->settings->items[DRAIN_ID];

    (void)context;
    if (!id->text)
        return TIDEGATE_OK;
    if (!*id->text || strlen(id->text) > TIDEGATE_ID_MAX)
        return prepare->refuse(prepare, id, "must have 1 to %d bytes", TIDEGATE_ID_MAX);
    if (!prepare->defines(prepare, "gates", "drain"))
        return prepare->refuse(prepare, id, "needs a gate named \"drain\"");
    return TIDEGATE_OK;
}
