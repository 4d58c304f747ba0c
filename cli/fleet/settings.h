/* The `fleet` group of `serve`. */
#ifndef CLI_FLEET_SETTINGS_H
#define CLI_FLEET_SETTINGS_H

#include "fleet/etcd_access.h"

#include <tidegate/settings.h>

/* Zeroed, it joins no fleet. */
struct fleet_plan {
    char name[TIDEGATE_NAME_MAX + 1];
    char member[TIDEGATE_ID_MAX + 1]; /* for people; it need not be unique */
    bool is_member_named;             /* by the file */
    int64_t lease_ms;
    struct etcd_access *access;
};

extern const struct tidegate_setting fleet_settings[];

/* `running` is NULL at the start. Only `access` may differ from it. The caller frees the plan even
 * on failure. */
int fleet_plan_prepare(struct tidegate_prepare *, const struct tidegate_value *group,
                       const char *config_path, const struct fleet_plan *running,
                       struct fleet_plan *);
void fleet_plan_free(struct fleet_plan *);

#endif
