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
#include <utils/typcache.h>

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

static void append_names(StringInfo out, const struct key *key, const char *suffix)
{
    for (int place = 0; place < key->count; place++)
        appendStringInfo(out, "%s%s%s", place ? ", " : "",
                         quote_identifier(get_attname(key->table, key->columns[place], false)),
                         suffix);
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */
PG_FUNCTION_INFO_V1(tidegate_sql_key_names);
Datum tidegate_sql_key_names(PG_FUNCTION_ARGS)
{
    struct key key = key_of(PG_GETARG_OID(0));
    const char *suffix = text_to_cstring(PG_GETARG_TEXT_PP(1));
    StringInfoData list;

    initStringInfo(&list);
    append_names(&list, &key, suffix);
    return text_or_null(fcinfo, &list);
}

/* A row's key, as the text of each column. */
static char **values_of(const struct key *key, Datum array)
{
    Datum *items = NULL;
    int count = 0;

    deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &items, NULL,
                      &count);
    if (!count || count != key->count)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("a backfill's key has %d values, but its table's primary key has %d columns",
                       count, key->count));
    char **values = palloc(sizeof *values * count);
    for (int place = 0; place < count; place++)
        values[place] = TextDatumGetCString(items[place]);
    return values;
}

static void append_literal(StringInfo out, const struct key *key, int place, const char *value)
{
    Oid type = get_atttype(key->table, key->columns[place]);
    char category = 0;
    bool is_preferred = false;

    appendStringInfoString(out, quote_literal_cstr(value));
    /* The server infers any other literal's type. */
    get_type_category_preferred(type, &category, &is_preferred);
    if (category == TYPCATEGORY_COMPOSITE)
        appendStringInfo(out, "::%s", format_type_be_qualified(type));
}

/* Adds a term to the conjunction that is open at the end of `out`. */
static void append_term(StringInfo out, const struct key *key, int place, const char *relation,
                        char **values)
{
    appendStringInfo(out, "%s%s %s ", out->data[out->len - 1] == '(' ? "" : " AND ",
                     quote_identifier(get_attname(key->table, key->columns[place], false)),
                     relation);
    append_literal(out, key, place, values[place]);
}

/* Equal values may be spelled differently, as 1.0 and 1.00 are. */
static bool are_equal(const struct key *key, int place, char *one, char *other)
{
    Oid type = InvalidOid;
    int32 modifier = -1;
    Oid collation = InvalidOid;
    Oid input = InvalidOid;
    Oid parameter = InvalidOid;

    if (!strcmp(one, other))
        return true;
    get_atttypetypmodcoll(key->table, key->columns[place], &type, &modifier, &collation);
    type = getBaseTypeAndTypmod(type, &modifier);
    getTypeInputInfo(type, &input, &parameter);
    Datum left = OidInputFunctionCall(input, one, parameter, modifier);
    Datum right = OidInputFunctionCall(input, other, parameter, modifier);
    FmgrInfo *compare = &lookup_type_cache(type, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo;

    /* The server accepts a primary key on any array, even of a type with no order. */
    if (!OidIsValid(compare->fn_oid))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                errmsg("keys of type %s cannot be compared", format_type_be(type)));
    return !DatumGetInt32(FunctionCall2Coll(compare, collation, left, right));
}

/* Starts an alternative, for the keys whose first `count` columns have those values. */
static void open_alternative(StringInfo out, const struct key *key, int count, char **values)
{
    appendStringInfoString(out, out->len ? ") OR (" : "((");
    for (int place = 0; place < count; place++)
        append_term(out, key, place, "=", values);
}

static void append_literals(StringInfo out, const struct key *key, char **values)
{
    for (int place = 0; place < key->count; place++) {
        appendStringInfoString(out, place ? ", " : "");
        append_literal(out, key, place, values[place]);
    }
}

static void append_row_term(StringInfo out, const struct key *key, const char *relation,
                            char **values)
{
    appendStringInfoString(out, out->data[out->len - 1] == '(' ? "(" : " AND (");
    append_names(out, key, "");
    appendStringInfo(out, ") %s (", relation);
    append_literals(out, key, values);
    appendStringInfoChar(out, ')');
}

/* The terms on the first column alone let the planner see that the range is short. */
static void append_as_rows(StringInfo out, const struct key *key, char **after, char **up_to)
{
    open_alternative(out, key, 0, NULL);
    append_row_term(out, key, ">", after);
    append_row_term(out, key, "<=", up_to);
    append_term(out, key, 0, ">=", after);
    append_term(out, key, 0, "<=", up_to);
}

/* Each part fixes some columns and bounds the next. From (5, 8) to (7, 3) they are:
 * a > 5 AND a < 7; a = 5 AND b > 8; a = 7 AND b <= 3. The ends share `common` columns. */
static void append_as_parts(StringInfo out, const struct key *key, char **after, char **up_to,
                            int common)
{
    for (int place = common; place < key->count; place++) {
        if (after && place > common) {
            open_alternative(out, key, place, after);
            append_term(out, key, place, ">", after);
        }
        open_alternative(out, key, place, up_to);
        if (after && place == common)
            append_term(out, key, place, ">", after);
        append_term(out, key, place, place == key->count - 1 ? "<=" : "<", up_to);
    }
}

PG_FUNCTION_INFO_V1(tidegate_sql_key_literals);
Datum tidegate_sql_key_literals(PG_FUNCTION_ARGS)
{
    struct key key = key_of(PG_GETARG_OID(0));
    StringInfoData list;

    initStringInfo(&list);
    append_literals(&list, &key, values_of(&key, PG_GETARG_DATUM(1)));
    return text_or_null(fcinfo, &list);
}

/* A comparison of rows, as in (a, b) <= (7, 3), ends an index scan only once `a` has passed 7. So
 * it serves only if the following key has. Otherwise the range goes in parts, a scan for each. */
PG_FUNCTION_INFO_V1(tidegate_sql_key_range);
Datum tidegate_sql_key_range(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0) || PG_ARGISNULL(2))
        PG_RETURN_TEXT_P(cstring_to_text("false"));
    struct key key = key_of(PG_GETARG_OID(0));
    char **after = PG_ARGISNULL(1) ? NULL : values_of(&key, PG_GETARG_DATUM(1));
    char **up_to = values_of(&key, PG_GETARG_DATUM(2));
    char **following = PG_ARGISNULL(3) ? NULL : values_of(&key, PG_GETARG_DATUM(3));
    int common = 0;
    StringInfoData out;

    while (after && common < key.count - 1 && are_equal(&key, common, after[common], up_to[common]))
        common++;
    initStringInfo(&out);
    if (key.count > 1 && after && !common && following && !are_equal(&key, 0, *up_to, *following))
        append_as_rows(&out, &key, after, up_to);
    else
        append_as_parts(&out, &key, after, up_to, common);
    appendStringInfoString(&out, "))");
    return text_or_null(fcinfo, &out);
}

PG_FUNCTION_INFO_V1(tidegate_sql_key_literal);
Datum tidegate_sql_key_literal(PG_FUNCTION_ARGS)
{
    const struct key column = {PG_GETARG_OID(0), 1, {PG_GETARG_INT16(1)}};
    StringInfoData out;

    initStringInfo(&out);
    append_literal(&out, &column, 0, text_to_cstring(PG_GETARG_TEXT_PP(2)));
    return text_or_null(fcinfo, &out);
}
/* NOLINTEND(performance-no-int-to-ptr) */
