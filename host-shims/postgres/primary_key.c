/* A table's primary key as SQL text. Each batch of a backfill asks several times, and queries of
 * the catalogs would cost more than a small batch's rows. */
#include <postgres.h>

#include <access/htup_details.h>
#include <catalog/pg_constraint.h>
#include <catalog/pg_index.h>
#include <catalog/pg_type.h>
#include <fmgr.h>
#include <lib/stringinfo.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>

struct key {
    Oid table;
    int count; /* 0 if it has none */
    AttrNumber columns[INDEX_MAX_KEYS];
};

static struct key key_of(Oid table)
{
    struct key key = {table};
    Oid constraint = InvalidOid;

    if (!get_primary_key_attnos(table, true, &constraint))
        return key;
    HeapTuple tuple =
        SearchSysCache1(INDEXRELID, ObjectIdGetDatum(get_constraint_index(constraint)));
    if (!HeapTupleIsValid(tuple))
        return key;
    Form_pg_index index = (Form_pg_index)GETSTRUCT(tuple);
    key.count = index->indnkeyatts;
    memcpy(key.columns, index->indkey.values, (size_t)key.count * sizeof *key.columns);
    ReleaseSysCache(tuple);
    return key;
}

static Datum text_or_null(FunctionCallInfo fcinfo, const StringInfoData *list)
{
    if (!list->len)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(list->data));
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */
PG_FUNCTION_INFO_V1(tidegate_sql_key_names);
Datum tidegate_sql_key_names(PG_FUNCTION_ARGS)
{
    struct key key = key_of(PG_GETARG_OID(0));
    const char *suffix = text_to_cstring(PG_GETARG_TEXT_PP(1));
    StringInfoData list;

    initStringInfo(&list);
    for (int place = 0; place < key.count; place++)
        appendStringInfo(&list, "%s%s%s", place ? ", " : "",
                         quote_identifier(get_attname(key.table, key.columns[place], false)),
                         suffix);
    return text_or_null(fcinfo, &list);
}

PG_FUNCTION_INFO_V1(tidegate_sql_key_literals);
Datum tidegate_sql_key_literals(PG_FUNCTION_ARGS)
{
    struct key key = key_of(PG_GETARG_OID(0));
    Datum *values = NULL;
    int count = 0;
    StringInfoData list;

    deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &values, NULL,
                      &count);
    if (count != key.count)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("a backfill's key has %d values, but its table's primary key has %d columns",
                       count, key.count));
    initStringInfo(&list);
    for (int place = 0; place < count; place++) {
        Oid type = get_atttype(key.table, key.columns[place]);
        char category = 0;
        bool is_preferred = false;

        appendStringInfo(&list, "%s%s", place ? ", " : "",
                         quote_literal_cstr(TextDatumGetCString(values[place])));
        /* The server infers any other literal's type. */
        get_type_category_preferred(type, &category, &is_preferred);
        if (category == TYPCATEGORY_COMPOSITE)
            appendStringInfo(&list, "::%s", format_type_be_qualified(type));
    }
    return text_or_null(fcinfo, &list);
}
/* NOLINTEND(performance-no-int-to-ptr) */
