#include "hooks.h"

static const struct tidegate_hook *const hooks[] = {&step_monitor_hook, SHARED_HOOKS, NULL};

const struct tidegate_policy tidegate_policy = {
    TIDEGATE_POLICY_ABI,
    .name = "classic",
    .version = TIDEGATE_VERSION,
    .hooks = hooks,
};
