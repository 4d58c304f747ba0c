/* The locks of the vacuum in this process, and who waits for them. */
#ifndef POSTGRES_JOBS_VACUUM_LOCKS_H
#define POSTGRES_JOBS_VACUUM_LOCKS_H

#include <postgres.h>

#include <nodes/pg_list.h>

/* The OIDs of the table that is being vacuumed and, for a TOAST table, of its owner. */
List *vacuum_locked_tables(void);

/* Whether another process waits for a lock of this one's, or would as soon as it came. */
bool vacuum_is_in_the_way(void);

/* Whether any process waits for a buffer's pins to go. The server does not say whose they are. */
bool vacuum_may_block_cleanup(void);

#endif
