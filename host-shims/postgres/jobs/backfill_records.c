/* A record must commit with its batch and survive a crash, so it needs a logged relation. But a
 * publication FOR ALL TABLES takes every logged table, and a subscriber that lacks one halts. So
 * the records are in a materialized view, tidegate.progress, which is logged and never published.
 *
 * SQL cannot lock or change such rows, so this file does, as the server does a catalog's. It also
 * checks what a table's grants, row security and constraints would. Users see the view
 * tidegate.backfills, whose trigger calls write_record. */
#include "backfill_records.h"

#include <access/genam.h>
#include <access/htup_details.h>
#include <access/table.h>
#include <access/tableam.h>
#include <access/xact.h>
#include <catalog/dependency.h>
#include <catalog/indexing.h>
#include <catalog/namespace.h>
#include <commands/extension.h>
#include <executor/tuptable.h>
#include <funcapi.h>
#include <miscadmin.h>
#include <utils/acl.h>
#include <utils/builtins.h>
#include <utils/datum.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
#include <utils/typcache.h>

enum {
    OWNER,
    NAME,
    TARGET,
    ASSIGNMENTS = 4, /* null for a purge */
    LAST_KEY = 6,
    END_KEY,
    FINISHED = 12,
    COLUMNS,
};

struct record {
    Datum values[COLUMNS];
    bool nulls[COLUMNS];
};

/* NOLINTBEGIN(performance-no-int-to-ptr) */
static Oid relation_named(const char *name)
{
    return get_relname_relid(name, get_namespace_oid("tidegate", true));
}

static TupleDesc checked_columns(TupleDesc columns)
{
    if (columns->natts != COLUMNS)
        elog(ERROR, "a job's record does not have the columns that this library knows");
    return columns;
}

static Relation open_progress(AclMode right, LOCKMODE lock)
{
    PreventCommandIfReadOnly("a change to tidegate.backfills");
    if (pg_class_aclcheck(relation_named("backfills"), GetUserId(), right) != ACLCHECK_OK)
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_VIEW, "backfills");
    Relation progress = table_open(relation_named("progress"), lock);

    checked_columns(RelationGetDescr(progress));
    return progress;
}

static void close_progress(Relation progress)
{
    table_close(progress, NoLock);
    CommandCounterIncrement();
}

static bool may_see(Datum owner)
{
    return has_bypassrls_privilege(GetUserId()) ||
           !namestrcmp(DatumGetName(owner), GetUserNameFromId(GetUserId(), false));
}

static struct record record_of(HeapTupleHeader row)
{
    HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row};
    TupleDesc columns = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row), -1);
    struct record record;

    heap_deform_tuple(&tuple, checked_columns(columns), record.values, record.nulls);
    ReleaseTupleDesc(columns);
    return record;
}

/* The stored record as a row of the view, whose type that is. */
static Datum row_of(Relation progress, HeapTuple stored, Oid type)
{
    TupleDesc columns = lookup_rowtype_tupdesc(type, -1);
    struct record record;

    heap_deform_tuple(stored, RelationGetDescr(progress), record.values, record.nulls);
    Datum row = HeapTupleGetDatum(heap_form_tuple(columns, record.values, record.nulls));
    ReleaseTupleDesc(columns);
    return row;
}

/* The newest version of the record with that owner and name, locked until the transaction ends.
 * NULL if there is none that the caller may see. */
static HeapTuple lock_newest(Relation progress, const struct record *wanted)
{
    if (wanted->nulls[OWNER] || wanted->nulls[NAME] || !may_see(wanted->values[OWNER]))
        return NULL;
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], OWNER + 1, BTEqualStrategyNumber, F_NAMEEQ, wanted->values[OWNER]);
    ScanKeyInit(&keys[1], NAME + 1, BTEqualStrategyNumber, F_TEXTEQ, wanted->values[NAME]);
    keys[1].sk_collation = TupleDescAttr(RelationGetDescr(progress), NAME)->attcollation;
    TupleTableSlot *slot = table_slot_create(progress, NULL);
    HeapTuple newest = NULL;

    /* If it changes while we wait for the lock, it may have another name, so look again. */
    for (bool is_settled = false; !is_settled;) {
        Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
        SysScanDesc scan = systable_beginscan(progress, relation_named("progress_key"), true,
                                              snapshot, lengthof(keys), keys);
        HeapTuple found = systable_getnext(scan);
        TM_FailureData failure;

        if (found &&
            table_tuple_lock(progress, &found->t_self, snapshot, slot, GetCurrentCommandId(true),
                             LockTupleExclusive, LockWaitBlock, 0, &failure) == TM_Ok)
            newest = heap_copytuple(found);
        is_settled = newest || !found;
        systable_endscan(scan);
        UnregisterSnapshot(snapshot);
        CHECK_FOR_INTERRUPTS();
    }
    ExecDropSingleTupleTableSlot(slot);
    return newest;
}

static bool may_do(const struct record *job)
{
    Oid table = DatumGetObjectId(job->values[TARGET]);
    bool is_missing = false;

    if (job->nulls[ASSIGNMENTS])
        return pg_class_aclcheck_ext(table, GetUserId(), ACL_DELETE, &is_missing) == ACLCHECK_OK;
    return pg_class_aclcheck_ext(table, GetUserId(), ACL_UPDATE, &is_missing) == ACLCHECK_OK ||
           (!is_missing &&
            pg_attribute_aclcheck_all(table, GetUserId(), ACL_UPDATE, ACLMASK_ANY) == ACLCHECK_OK);
}

static HeapTuple checked_tuple(Relation progress, struct record *record)
{
    TupleDesc columns = RelationGetDescr(progress);

    for (int column = 0; column < COLUMNS; column++)
        if (record->nulls[column] && column != ASSIGNMENTS && column != LAST_KEY &&
            column != END_KEY && column != FINISHED)
            ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
                    errmsg("a job's %s must not be null",
                           NameStr(TupleDescAttr(columns, column)->attname)));
    if (!has_bypassrls_privilege(GetUserId()) &&
        !(may_see(record->values[OWNER]) && may_do(record)))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("a role may record only its own jobs, and only those that it has the rights "
                       "to run"));
    return heap_form_tuple(columns, record->values, record->nulls);
}

static bool is_unchanged(Relation progress, HeapTuple stored, const struct record *before)
{
    TupleDesc columns = RelationGetDescr(progress);
    struct record now;

    heap_deform_tuple(stored, columns, now.values, now.nulls);
    for (int column = 0; column < COLUMNS; column++) {
        Form_pg_attribute type = TupleDescAttr(columns, column);

        if (before->nulls[column] != now.nulls[column] ||
            (!now.nulls[column] && !datum_image_eq(before->values[column], now.values[column],
                                                   type->attbyval, type->attlen)))
            return false;
    }
    return true;
}

/* Locks the record that a statement read as `before`. Gives NULL if there is nothing to write.
 *
 * If another transaction has changed the record since, a table would evaluate the statement's WHERE
 * and SET again. A trigger cannot, and going by the old values could delete a record that no longer
 * matches or undo a batch's progress. So the statement fails, as it would at REPEATABLE READ. */
static HeapTuple lock_unchanged(Relation progress, const struct record *before)
{
    HeapTuple newest = lock_newest(progress, before);

    if (!newest || is_unchanged(progress, newest, before))
        return newest;
    /* A join may give one record several times. As in a table, only the first counts. */
    if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(newest->t_data)))
        return NULL;
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("the record of the %s \"%s\" changed after this statement read it",
                   before->nulls[ASSIGNMENTS] ? "purge" : "backfill",
                   TextDatumGetCString(before->values[NAME])),
            errhint("Try again. If the job is running, pause or cancel it first."));
}

PG_FUNCTION_INFO_V1(tidegate_sql_may_see);
Datum tidegate_sql_may_see(PG_FUNCTION_ARGS)
{
    PG_RETURN_BOOL(may_see(PG_GETARG_DATUM(0)));
}

PG_FUNCTION_INFO_V1(tidegate_sql_lock_record);
Datum tidegate_sql_lock_record(PG_FUNCTION_ARGS)
{
    Relation progress = open_progress(ACL_SELECT, RowExclusiveLock);
    HeapTupleHeader given = PG_GETARG_HEAPTUPLEHEADER(0);
    struct record wanted = record_of(given);
    HeapTuple newest = lock_newest(progress, &wanted);
    Datum row = newest ? row_of(progress, newest, HeapTupleHeaderGetTypeId(given)) : 0;

    close_progress(progress);
    if (!newest)
        PG_RETURN_NULL();
    return row;
}

PG_FUNCTION_INFO_V1(tidegate_sql_write_record);
Datum tidegate_sql_write_record(PG_FUNCTION_ARGS)
{
    bool inserts = PG_ARGISNULL(0);
    bool deletes = PG_ARGISNULL(1);

    if (inserts && deletes)
        PG_RETURN_BOOL(false);
    AclMode right = deletes ? ACL_DELETE : ACL_UPDATE;
    Relation progress = open_progress(inserts ? ACL_INSERT : right, RowExclusiveLock);
    struct record before = record_of(PG_GETARG_HEAPTUPLEHEADER(inserts ? 1 : 0));
    struct record after = record_of(PG_GETARG_HEAPTUPLEHEADER(deletes ? 0 : 1));
    HeapTuple newest = inserts ? NULL : lock_unchanged(progress, &before);

    if (inserts)
        CatalogTupleInsert(progress, checked_tuple(progress, &after));
    else if (newest && deletes)
        CatalogTupleDelete(progress, &newest->t_self);
    else if (newest)
        CatalogTupleUpdate(progress, &newest->t_self, checked_tuple(progress, &after));
    close_progress(progress);
    PG_RETURN_BOOL(inserts || newest);
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* In a database without the extension, anyone may have used its names. */
static bool is_ours(Oid relation, const char *name)
{
    if (!OidIsValid(relation) || relation != relation_named(name))
        return false;
    Oid extension = get_extension_oid("tidegate", true);

    return OidIsValid(extension) && getExtensionOfObject(RelationRelationId, relation) == extension;
}

static bool is_records_view(Oid relation)
{
    return is_ours(relation, "backfills") && get_rel_relkind(relation) == RELKIND_VIEW;
}

static bool holds_records(Oid relation)
{
    if (!is_ours(relation, "progress"))
        return false;
    Relation progress = table_open(relation, AccessShareLock);
    bool is_populated = RelationIsPopulated(progress);

    table_close(progress, AccessShareLock);
    return is_populated;
}

static void delete_all_records(void)
{
    Relation progress = open_progress(ACL_TRUNCATE, ExclusiveLock);
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    SysScanDesc scan = systable_beginscan(progress, InvalidOid, false, snapshot, 0, NULL);

    for (HeapTuple found = systable_getnext(scan); found; found = systable_getnext(scan))
        CatalogTupleDelete(progress, &found->t_self);
    systable_endscan(scan);
    UnregisterSnapshot(snapshot);
    close_progress(progress);
}

/* The server refuses to truncate a view. Gives what is left for it to do, or NULL. */
static PlannedStmt *truncate_records(const PlannedStmt *statement)
{
    PlannedStmt *rest = copyObjectImpl(statement);
    TruncateStmt *command = (TruncateStmt *)rest->utilityStmt;
    ListCell *cell = NULL;

    foreach(cell, command->relations)
    {
        if (!is_records_view(RangeVarGetRelid(lfirst(cell), NoLock, true)))
            continue;
        delete_all_records();
        command->relations = foreach_delete_current(command->relations, cell);
    }
    return command->relations ? rest : NULL;
}

/* A refresh would put the records back as its snapshot saw them, or empty them WITH NO DATA. A
 * backfill would then change rows twice. */
static bool refreshes_records(const Node *command)
{
    return IsA(command, RefreshMatViewStmt) &&
           holds_records(
               RangeVarGetRelid(((const RefreshMatViewStmt *)command)->relation, NoLock, true));
}

PlannedStmt *records_intercept(PlannedStmt *statement)
{
    if (IsA(statement->utilityStmt, TruncateStmt))
        return truncate_records(statement);
    return refreshes_records(statement->utilityStmt) ? NULL : statement;
}
