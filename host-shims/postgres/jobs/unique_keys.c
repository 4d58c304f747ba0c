#include "unique_keys.h"

#include <access/genam.h>
#include <access/relation.h>
#include <access/sysattr.h>
#include <catalog/pg_am.h>
#include <catalog/pg_type.h>
#include <fmgr.h>
#include <lib/stringinfo.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteHandler.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>

/* NOLINTBEGIN(performance-no-int-to-ptr) */
static const char *name_of(Oid relation)
{
    return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relation)));
}

static const char *column_name(Relation table, AttrNumber number)
{
    return quote_identifier(get_attname(RelationGetRelid(table), number, false));
}

static bool may_be_null(Relation table, AttrNumber number)
{
#if PG_VERSION_NUM >= 180000
    /* A constraint that is NOT VALID sets attnotnull too. */
    return TupleDescCompactAttr(RelationGetDescr(table), number - 1)->attnullability !=
           ATTNULLABLE_VALID;
#else
    return !TupleDescAttr(RelationGetDescr(table), number - 1)->attnotnull;
#endif
}

/* Why a unique index cannot be walked, as the rest of a sentence about it. NULL if it can. */
static const char *flaw_of(Relation table, Relation index)
{
    Form_pg_index form = index->rd_index;
    Bitmapset *seen = NULL;

    if (index->rd_rel->relam != BTREE_AM_OID)
        return "is not a B-tree";
    if (RelationGetIndexPredicate(index))
        return "is partial";
    /* Keys are deferred so that rows can swap them. 1.0 took any primary key, so that stays. */
    if (!form->indimmediate && !form->indisprimary)
        return "is deferrable";
    for (int place = 0; place < form->indnkeyatts; place++) {
        AttrNumber number = form->indkey.values[place];

        if (number <= 0)
            return "is on an expression";
        if (bms_is_member(number, seen))
            return "repeats a column";
        seen = bms_add_member(seen, number);
    }
    for (int number = bms_next_member(seen, 0); number > 0; number = bms_next_member(seen, number))
        if (may_be_null(table, (AttrNumber)number))
            return psprintf("allows nulls: run ALTER TABLE %s ALTER %s SET NOT NULL",
                            name_of(RelationGetRelid(table)),
                            column_name(table, (AttrNumber)number));
    if (form->indisvalid)
        return NULL;
    return index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX
               ? "is invalid: attach an index of each partition to it"
               : "is invalid: let its build finish, or REINDEX it";
}

static struct key *key_of(Relation table, Relation index)
{
    struct key *key = palloc(sizeof *key);
    int reversal = index->rd_indoption[0] & INDOPTION_DESC ? ~0 : 0;

    key->table = RelationGetRelid(table);
    key->is_primary = index->rd_index->indisprimary;
    key->count = index->rd_index->indnkeyatts;
    for (int place = 0; place < key->count; place++) {
        AttrNumber number = index->rd_index->indkey.values[place];
        int options = index->rd_indoption[place] ^ reversal;

        key->columns[place] = (struct key_column){
            .number = number,
            .name = column_name(table, number),
            .collation = index->rd_indcollation[place],
            .family = index->rd_opfamily[place],
            .operand_type = index->rd_opcintype[place],
            .is_descending = options & INDOPTION_DESC,
            .has_nulls_first = options & INDOPTION_NULLS_FIRST,
        };
    }
    return key;
}

static int rank_of(const struct key *key)
{
    return key->is_primary ? 0 : key->count;
}

/* The primary key, and then the others from the fewest columns. `flaws` gets a line for each unique
 * index that is left out. */
static List *usable_keys(Oid table_id, StringInfo flaws)
{
    Relation table = try_relation_open(table_id, AccessShareLock);
    List *keys = NIL;
    ListCell *cell = NULL;

    initStringInfo(flaws);
    if (!table)
        return NIL;
    List *indexes = RelationGetIndexList(table);
    foreach(cell, indexes)
    {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);
        const char *flaw = index->rd_index->indisunique ? flaw_of(table, index) : NULL;

        if (flaw) {
            appendStringInfo(flaws, "%sThe index %s %s.", flaws->len ? "\n" : "",
                             name_of(lfirst_oid(cell)), flaw);
        } else if (index->rd_index->indisunique) {
            struct key *key = key_of(table, index);
            int place = list_length(keys);

            while (place && rank_of(list_nth(keys, place - 1)) > rank_of(key))
                place--;
            keys = list_insert_nth(keys, place, key);
        }
        index_close(index, AccessShareLock);
    }
    relation_close(table, AccessShareLock);
    return keys;
}

Oid key_operator(const struct key_column *column, StrategyNumber strategy)
{
    int in_index = column->is_descending ? BTMaxStrategyNumber + 1 - strategy : strategy;

    return get_opfamily_member(column->family, column->operand_type, column->operand_type,
                               (int16)in_index);
}

/* All that decides the order of the rows, such as `a ASC, b COLLATE "C" DESC`. It is stored, so it
 * must not depend on the search path or on an OID. 1.0 stored only the primary key's names. */
static char *describe(const struct key *key, bool has_only_names)
{
    StringInfoData out;

    initStringInfo(&out);
    for (int place = 0; place < key->count; place++) {
        const struct key_column *column = &key->columns[place];

        appendStringInfo(&out, "%s%s", place ? ", " : "", column->name);
        if (has_only_names)
            continue;
        if (OidIsValid(column->collation))
            appendStringInfo(&out, " COLLATE %s",
                             quote_identifier(get_collation_name(column->collation)));
        const char *precedes = get_opname(key_operator(column, BTLessStrategyNumber));
        if (precedes && strcmp(precedes, column->is_descending ? ">" : "<") != 0)
            appendStringInfo(&out, " USING %s", precedes);
        else
            appendStringInfoString(&out, column->is_descending ? " DESC" : " ASC");
    }
    return out.data;
}

const struct key *key_primary(Oid table)
{
    StringInfoData flaws;
    List *keys = usable_keys(table, &flaws);
    const struct key *best = keys ? linitial(keys) : NULL;

    return best && best->is_primary ? best : NULL;
}

const struct key *key_described(Oid table, const char *description)
{
    StringInfoData flaws;
    List *keys = usable_keys(table, &flaws);
    ListCell *cell = NULL;

    foreach(cell, keys)
    {
        const struct key *key = lfirst(cell);

        if (!strcmp(description, describe(key, false)) ||
            (key->is_primary && !strcmp(description, describe(key, true))))
            return key;
    }
    if (!get_rel_name(table))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the job's table has been dropped"),
                errhint("Delete the job's row from tidegate.backfills."));
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        errmsg("the key (%s) of %s that the job walks along has gone", description, name_of(table)),
        flaws.len ? errdetail("%s", flaws.data) : 0,
        errhint("Restore the key and call again. Or delete the job's row from "
                "tidegate.backfills, and it starts over along another key."));
}

PG_FUNCTION_INFO_V1(tidegate_sql_usable_keys);
Datum tidegate_sql_usable_keys(PG_FUNCTION_ARGS)
{
    Oid table = PG_GETARG_OID(0);
    char kind = get_rel_relkind(table);

    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("%s is not an ordinary or partitioned table", name_of(table)),
                errhint("Name the table that holds the rows."));
    StringInfoData flaws;
    List *keys = usable_keys(table, &flaws);
    if (!keys)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("%s has no primary key or other unique key to walk along", name_of(table)),
                flaws.len ? errdetail("%s", flaws.data) : 0,
                errhint("Create a unique index on columns that are NOT NULL, or write your own "
                        "loop with tidegate.next_batch."));
    Datum *descriptions = palloc(sizeof *descriptions * list_length(keys));
    for (int place = 0; place < list_length(keys); place++)
        descriptions[place] = CStringGetTextDatum(describe(list_nth(keys, place), false));
    PG_RETURN_ARRAYTYPE_P(
        construct_array(descriptions, list_length(keys), TEXTOID, -1, false, TYPALIGN_INT));
}

PG_FUNCTION_INFO_V1(tidegate_sql_key_assignments);
Datum tidegate_sql_key_assignments(PG_FUNCTION_ARGS)
{
    const struct key *key = key_described(PG_GETARG_OID(0), text_to_cstring(PG_GETARG_TEXT_PP(1)));
    Relation table = relation_open(key->table, AccessShareLock);
    Bitmapset *sources = NULL;
    StringInfoData out;

    for (int place = 0; place < key->count; place++) {
        AttrNumber number = key->columns[place].number;

        sources = bms_add_member(sources, number - FirstLowInvalidHeapAttributeNumber);
        if (TupleDescAttr(RelationGetDescr(table), number - 1)->attgenerated)
            pull_varattnos(build_column_default(table, number), 1, &sources);
    }
    initStringInfo(&out);
    for (int member = bms_next_member(sources, -FirstLowInvalidHeapAttributeNumber); member > 0;
         member = bms_next_member(sources, member))
        appendStringInfo(
            &out, "%s%s = DEFAULT", out.len ? ", " : "",
            column_name(table, (AttrNumber)(member + FirstLowInvalidHeapAttributeNumber)));
    relation_close(table, AccessShareLock);
    PG_RETURN_TEXT_P(cstring_to_text(out.data));
}
/* NOLINTEND(performance-no-int-to-ptr) */
