#include "shim.h"

#include "util/error.h"

struct shim shim = {.interval_us = 100000};

void shim_announce_reload(void)
{
    EACH_JOB_KIND (kind)
        (*kind)->on_reload();
}

int shim_refuse_undefined(const char *kind, const char *name, struct tidegate_error *error)
{
    struct tidegate_status status = {.size = sizeof status};

    (void)tidegate_status(shim.library, &status);
    if (!status.generation)
        return error_set(error, TIDEGATE_BAD_CONFIG, "no configuration is in force: %s",
                         status.last_reload.message);
    return error_set(error, TIDEGATE_NOT_FOUND, "the configuration has no %s named %s", kind, name);
}
