#include "reload/kinds.h"

#include "gate/gate.h"
#include "monitor/monitor.h"
#include "router/router.h"

#include <string.h>

const struct kind *const kinds[] = {&monitor_kind,     &cutover_kind, &reassign_kind,
                                    &maintenance_kind, &router_kind,  NULL};

const struct section_state_type section_states[SECTION_COUNT] = {
    [SECTION_ROUTERS] = {sizeof(struct router_state), router_start_instance, router_end_instance},
};

const struct kind *kind_find(enum section section, const char *name)
{
    const struct kind *const *kind = kinds;

    while (*kind && ((*kind)->section != section || (name && strcmp((*kind)->name, name) != 0)))
        kind++;
    return *kind;
}
