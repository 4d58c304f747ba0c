/* The server's snapshot of its processes, which the worker takes once for each tick. */
#ifndef POSTGRES_ACTIVITY_H
#define POSTGRES_ACTIVITY_H

#include <postgres.h>

#include <utils/backend_status.h>

#if PG_VERSION_NUM < 160000
#define pgstat_get_local_beentry_by_index pgstat_fetch_stat_local_beentry
#endif

#endif
