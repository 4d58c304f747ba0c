/* The backfills' records. */
#ifndef POSTGRES_RECORDS_H
#define POSTGRES_RECORDS_H

#include <postgres.h>

/* Whether that is the view tidegate.backfills. */
bool records_is_view(Oid relation);

/* Whether that is the materialized view tidegate.progress, and it is populated. */
bool records_are_in(Oid relation);

/* What TRUNCATE would do to that view if it were a table. */
void records_truncate(void);

#endif
