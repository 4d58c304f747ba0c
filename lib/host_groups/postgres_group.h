/* The settings in the configuration file's `postgres` group. */
#ifndef LIB_HOST_GROUPS_POSTGRES_GROUP_H
#define LIB_HOST_GROUPS_POSTGRES_GROUP_H

#include <tidegate/settings.h>

#define POSTGRES_GROUP "postgres"

enum {
    POSTGRES_INTERVAL,
    POSTGRES_QUANTILE,
    POSTGRES_BATCH,
    POSTGRES_MAX_BATCH,
    POSTGRES_IGNORED_STANDBYS,
    POSTGRES_VACUUM_MONITOR,
    POSTGRES_AUTOVACUUM_MONITOR,
};
extern const struct tidegate_setting postgres_settings[];

/* The host group's `prepare`. */
int postgres_prepare(void *context, struct tidegate_prepare *prepare);

#endif
