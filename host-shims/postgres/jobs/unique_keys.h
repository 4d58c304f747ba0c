/* The keys of a table that a job can walk: unique B-tree indexes on columns that are not null. */
#ifndef POSTGRES_JOBS_UNIQUE_KEYS_H
#define POSTGRES_JOBS_UNIQUE_KEYS_H

#include <postgres.h>

#include <access/attnum.h>
#include <access/stratnum.h>

struct key_column {
    AttrNumber number;
    const char *name; /* quoted for SQL */
    Oid collation;    /* the index's, which may not be the column's */
    Oid family;       /* of the index's operators */
    Oid operand_type;
    bool is_descending;
    bool has_nulls_first; /* there are none, but an ORDER BY must agree with the index */
};

/* The columns are in the order of the walk. An index whose first column descends is read backward,
 * so that column always ascends here. */
struct key {
    Oid table;
    bool is_primary;
    int count;
    struct key_column columns[INDEX_MAX_KEYS];
};

/* NULL if the table has none that can be walked. */
const struct key *key_primary(Oid table);

/* The key with that description, which is a record's `key_columns`. Any index that gives the same
 * order will do, so a job outlives a rebuilt index. Raises an error if none is left. */
const struct key *key_described(Oid table, const char *description);

/* The operator that compares a column's values in the order of the walk. */
Oid key_operator(const struct key_column *, StrategyNumber);

#endif
