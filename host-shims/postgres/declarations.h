/* The file's `postgres` group. `tidegate reference` links it too, so it needs no server header. */
#ifndef POSTGRES_DECLARATIONS_H
#define POSTGRES_DECLARATIONS_H

#include <tidegate/settings.h>

#define POSTGRES_GROUP "postgres"

enum {
    POSTGRES_INTERVAL,
    POSTGRES_QUANTILE,
    POSTGRES_BATCH,
    POSTGRES_MAX_BATCH,
    POSTGRES_IGNORED_STANDBYS,
};
extern const struct tidegate_setting postgres_settings[];

#endif
