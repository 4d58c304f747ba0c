#include "core/kind.h"

#include "gate/gate.h"
#include "monitor/monitor.h"
#include "router/router.h"

#include <string.h>

const struct section_traits sections[SECTION_COUNT] = {
    [SECTION_MONITORS] = {"monitors", "monitor"},
    [SECTION_GATES] = {"gates", "gate"},
    [SECTION_ROUTERS] = {"routers", "router", sizeof(struct router_state), router_start_instance,
                         router_end_instance},
};

const struct kind *const kinds[] = {&monitor_kind,     &cutover_kind, &reassign_kind,
                                    &maintenance_kind, &router_kind,  NULL};

const struct kind *kind_find(enum section section, const char *name)
{
    const struct kind *const *kind = kinds;

    while (*kind && ((*kind)->section != section || (name && strcmp((*kind)->name, name) != 0)))
        kind++;
    return *kind;
}

const struct tidegate_setting plugin_settings[] = {
    [KEY_PLUGIN] = TIDEGATE_SETTING(
        "plugin", TIDEGATE_TEXT,
        .help = "A shipped policy's name or, with a slash, a path relative to this file. "
                "Default: the file's for an instance, and \"adaptive\" for the file."),
    [KEY_PLUGIN_SHA256] = TIDEGATE_SETTING(
        "plugin_sha256", TIDEGATE_TEXT,
        .help = "Refuses a policy file with another digest. `check` prints the digest."),
    {0},
};
