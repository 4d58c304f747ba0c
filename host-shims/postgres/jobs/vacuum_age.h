/* Whether a vacuum is needed to prevent wraparound. */
#ifndef POSTGRES_JOBS_VACUUM_AGE_H
#define POSTGRES_JOBS_VACUUM_AGE_H

#include <postgres.h>

#include <nodes/pg_list.h>

/* A table's oldest IDs, and the ages that its own options allow them. */
struct vacuum_age {
    NameData table;
    TransactionId oldest_transaction;
    MultiXactId oldest_multixact;
    int max_transaction_age;
    int max_multixact_age;
};

/* Reads the catalog once, for these tables' OIDs. */
struct vacuum_age vacuum_age_read(const List *tables, bool includes_toast);

/* Whether the table has by now reached an age at which the server freezes all of it. The failsafe's
 * ages are always higher. */
bool vacuum_age_is_due(const struct vacuum_age *);

/* Whether any table in any database is old enough that the server forces an autovacuum. */
bool vacuum_age_is_cluster_due(void);

#endif
