#include "hooks.h"

static const struct tidegate_hook *const hooks[] = {&adaptive_monitor_hook, SHARED_HOOKS, NULL};

const struct tidegate_policy tidegate_policy = {
    TIDEGATE_POLICY_ABI,
    .name = "adaptive",
    .version = TIDEGATE_VERSION,
    .hooks = hooks,
};
