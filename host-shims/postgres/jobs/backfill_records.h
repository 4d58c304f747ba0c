/* The records of backfills and purges. */
#ifndef POSTGRES_JOBS_BACKFILL_RECORDS_H
#define POSTGRES_JOBS_BACKFILL_RECORDS_H

#include <postgres.h>

#include <nodes/plannodes.h>

/* Sees each utility command first, since a TRUNCATE or a REFRESH of the records needs our own
 * handling. Gives what is left for the server to run, or NULL. */
PlannedStmt *records_intercept(PlannedStmt *);

#endif
