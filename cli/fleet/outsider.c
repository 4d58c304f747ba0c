#include "fleet/outsider.h"

#include "serve/settings.h"

/* Refuses the file, so that no policy is loaded. */
static int note_fleet(void *joins, struct tidegate_prepare *prepare)
{
    *(bool *)joins = serve_joins_fleet(prepare->settings);
    return TIDEGATE_BAD_CONFIG;
}

static int leave_verdicts_to_fleet(void *context, struct tidegate_prepare *prepare)
{
    (void)context;
    if (serve_joins_fleet(prepare->settings))
        tidegate_require_arbiter(prepare);
    return TIDEGATE_OK;
}

/* Any other file is opened with no group, so that a mistake in its `serve` does not matter. */
const struct tidegate_host_group *outsider_group(const char *config_path)
{
    static const struct tidegate_host_group look = {sizeof look, SERVE_GROUP, serve_settings,
                                                    note_fleet};
    static const struct tidegate_host_group group = {sizeof group, SERVE_GROUP, serve_settings,
                                                     leave_verdicts_to_fleet};
    bool joins = false;
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = config_path,
        .host_group = &look,
        .context = &joins,
        .ignore_state_dir = true,
    };

    tidegate_close(tidegate_open(&options, &(struct tidegate_error){0}));
    return joins ? &group : NULL;
}
