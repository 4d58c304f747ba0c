#include "core/kind.h"

const struct section_traits sections[SECTION_COUNT] = {
    [SECTION_MONITORS] = {"monitors", "monitor"},
    [SECTION_GATES] = {"gates", "gate"},
    [SECTION_ROUTERS] = {"routers", "router"},
};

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
