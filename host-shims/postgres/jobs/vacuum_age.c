#include "vacuum_age.h"

#include <access/htup_details.h>
#include <access/multixact.h>
#include <access/reloptions.h>
#include <access/transam.h>
#include <catalog/pg_class.h>
#include <commands/vacuum.h>
#include <postmaster/autovacuum.h>
#include <storage/lwlock.h>
#include <utils/rel.h>
#include <utils/syscache.h>

#if PG_VERSION_NUM < 170000
#define TransamVariables ShmemVariableCache
#endif

/* The server caps vacuum_freeze_table_age at this share of the age that forces an autovacuum. */
static const double FREEZE_SHARE = 0.95;

/* An option that is not set is -1. */
static int lower_age(int age, int option)
{
    return option < 0 ? age : Min(age, option);
}

static void add_options(struct vacuum_age *age, HeapTuple row, char kind)
{
    bool is_null = false;
    Datum text = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &is_null);
    StdRdOptions *options = is_null ? NULL : (StdRdOptions *)heap_reloptions(kind, text, false);

    if (!options)
        return;
    age->max_transaction_age =
        lower_age(age->max_transaction_age, options->autovacuum.freeze_max_age);
    age->max_multixact_age =
        lower_age(age->max_multixact_age, options->autovacuum.multixact_freeze_max_age);
    pfree(options);
}

static void add_table(struct vacuum_age *age, HeapTuple row)
{
    const FormData_pg_class *table = (Form_pg_class)GETSTRUCT(row);

    /* A TOAST table goes by its owner's name. */
    if (table->relkind != RELKIND_TOASTVALUE || !*NameStr(age->table))
        age->table = table->relname;
    if (TransactionIdIsNormal(table->relfrozenxid) &&
        TransactionIdPrecedes(table->relfrozenxid, age->oldest_transaction))
        age->oldest_transaction = table->relfrozenxid;
    if (MultiXactIdIsValid(table->relminmxid) &&
        MultiXactIdPrecedes(table->relminmxid, age->oldest_multixact))
        age->oldest_multixact = table->relminmxid;
    add_options(age, row, table->relkind);
}

/* Gives the OID of its TOAST table, which may be invalid. */
static Oid add_table_by_id(struct vacuum_age *age, Oid table)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));

    if (!row)
        return InvalidOid;
    Oid toast = ((Form_pg_class)GETSTRUCT(row))->reltoastrelid;

    add_table(age, row);
    ReleaseSysCache(row);
    return toast;
}

struct vacuum_age vacuum_age_read(const List *tables, bool includes_toast)
{
    struct vacuum_age age = {
        .oldest_transaction = ReadNextTransactionId(),
        .oldest_multixact = ReadNextMultiXactId(),
        .max_transaction_age = autovacuum_freeze_max_age,
        .max_multixact_age = autovacuum_multixact_freeze_max_age,
    };

    for (int index = 0; index < list_length(tables); index++) {
        Oid toast = add_table_by_id(&age, list_nth_oid(tables, index));

        if (includes_toast && OidIsValid(toast))
            (void)add_table_by_id(&age, toast);
    }
    return age;
}

bool vacuum_age_is_due(const struct vacuum_age *age)
{
    /* The server lowers this as the space for multixacts' members fills. */
    int max_multixact_age = Min(age->max_multixact_age, MultiXactMemberFreezeThreshold());

    return ReadNextTransactionId() - age->oldest_transaction >=
               Min(vacuum_freeze_table_age, FREEZE_SHARE * age->max_transaction_age) ||
           ReadNextMultiXactId() - age->oldest_multixact >=
               Min(vacuum_multixact_freeze_table_age, FREEZE_SHARE * max_multixact_age);
}

bool vacuum_age_is_cluster_due(void)
{
    MultiXactId oldest_multixact = InvalidMultiXactId;
    MultiXactId next_multixact = InvalidMultiXactId;

    LWLockAcquire(XidGenLock, LW_SHARED);
    TransactionId forced_from = TransamVariables->xidVacLimit;
    LWLockRelease(XidGenLock);
    ReadMultiXactIdRange(&oldest_multixact, &next_multixact);
    return TransactionIdFollowsOrEquals(ReadNextTransactionId(), forced_from) ||
           next_multixact - oldest_multixact > (uint32)MultiXactMemberFreezeThreshold();
}
