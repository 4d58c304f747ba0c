/* Searching and checking the tables in which policies and hosts declare things. */
#ifndef LIB_CONFIG_DECLARATIONS_H
#define LIB_CONFIG_DECLARATIONS_H

#include "util/rows.h"

#include <tidegate/metric.h>
#include <tidegate/settings.h>

/* Returns NULL if `table` is NULL or has no such row. */
const struct tidegate_setting *setting_find(const struct tidegate_setting *table, const char *name);

/* Lower-case letters, digits and underscores, starting with a letter. */
bool is_identifier(const char *name);

/* After these succeed, the rest of the library trusts the table. */
int settings_check(const struct tidegate_setting *table, struct tidegate_error *);
int metrics_check(const struct tidegate_metric *table, struct tidegate_error *);

#endif
