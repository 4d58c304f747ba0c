/* Each monitor's `standby_lag`. All of this is the worker's. */
#ifndef POSTGRES_LAG_H
#define POSTGRES_LAG_H

#include "shared.h"
#include "standbys.h"

#include <tidegate/host.h>

#define LAG_SIGNAL "standby_lag"

/* Reads what an earlier worker stored. */
void lag_start(void);

/* Call it whenever the monitors may have changed, before they are ticked. If the stored holds could
 * not be read, it stops the first monitors that it is given. */
void lag_replace_lost_holds(const struct pacer_table *);

/* Takes the file's list of the standbys that do not count, and keeps the pointer. */
void lag_ignore(const struct tidegate_value *names);

struct tidegate_reading lag_read(const struct standbys *, struct tidegate_monitor *,
                                 const char *name);

/* Call it after lag_read and the tick, with the tick's answer. */
void lag_plan_catch_up(const struct standbys *, const char *name, const struct tidegate_pace *);

/* Gives `limit`, or at most the monitor's floor while a standby catches up. */
int64 lag_cap(const char *name, int64 limit);

/* For the dispatcher's hooks. */
void lag_resumed(void *context, const char *monitor);
void lag_extend_status(void *context, const char *monitor, struct tidegate_writer *out);

#endif
