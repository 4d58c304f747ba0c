/* The backfills' records. */
#ifndef POSTGRES_RECORDS_H
#define POSTGRES_RECORDS_H

#include <postgres.h>

/* Whether that is the view tidegate.backfills. */
bool records_is_view(Oid relation);

/* What TRUNCATE would do to that view if it were a table. */
void records_truncate(void);

#endif
