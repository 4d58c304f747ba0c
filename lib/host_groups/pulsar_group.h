/* The settings in the configuration file's `pulsar` group. The shim reads them by name. */
#ifndef LIB_HOST_GROUPS_PULSAR_GROUP_H
#define LIB_HOST_GROUPS_PULSAR_GROUP_H

#include <tidegate/settings.h>

#define PULSAR_GROUP "pulsar"

extern const struct tidegate_setting pulsar_settings[];

/* Refuses a drain that could never be asked about. */
int pulsar_prepare(void *context, struct tidegate_prepare *prepare);

#endif
