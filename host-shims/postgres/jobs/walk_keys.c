/* A job's key as SQL text. Each batch asks several times, and queries of the catalogs would cost
 * more than a small batch's rows. walk_keys.sql says what each function gives.
 *
 * "Less" and "greater" here mean earlier and later in the walk. The text names the index's own
 * operators with their schemas. Otherwise a type such as citext, off the search path, would be
 * sorted in one order and compared in another, and rows would be missed. */
#include "unique_keys.h"

#include <access/htup_details.h>
#include <access/nbtree.h>
#include <catalog/pg_operator.h>
#include <catalog/pg_type.h>
#include <fmgr.h>
#include <lib/stringinfo.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/ruleutils.h>
#include <utils/syscache.h>

/* NOLINTBEGIN(performance-no-int-to-ptr) */
static const struct key *key_argument(FunctionCallInfo fcinfo)
{
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("a job's table and key must not be null"));
    return key_described(PG_GETARG_OID(0), text_to_cstring(PG_GETARG_TEXT_PP(1)));
}

/* A row's key, as the text of each column. NULL if the argument is. */
static char **values_argument(FunctionCallInfo fcinfo, int argument, const struct key *key)
{
    Datum *items = NULL;
    int count = 0;

    if (PG_ARGISNULL(argument))
        return NULL;
    deconstruct_array(PG_GETARG_ARRAYTYPE_P(argument), TEXTOID, -1, false, TYPALIGN_INT, &items,
                      NULL, &count);
    if (!key || count != key->count)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("a job's position has %d values, but its key has %d columns", count,
                       key ? key->count : 0),
                errhint("Delete the job's row from tidegate.backfills to start over."));
    char **values = palloc(sizeof *values * count);
    for (int place = 0; place < count; place++)
        values[place] = TextDatumGetCString(items[place]);
    return values;
}

static Datum text_of(const StringInfoData *out)
{
    return CStringGetTextDatum(out->data);
}

static const char *operator_of(const struct key *key, int place, StrategyNumber strategy)
{
    Oid id = key_operator(&key->columns[place], strategy);
    HeapTuple tuple = SearchSysCache1(OPEROID, ObjectIdGetDatum(id));

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "the index on %s lacks an operator", key->columns[place].name);
    Form_pg_operator form = (Form_pg_operator)GETSTRUCT(tuple);
    const char *name =
        psprintf("OPERATOR(%s.%s)", quote_identifier(get_namespace_name(form->oprnamespace)),
                 NameStr(form->oprname));
    ReleaseSysCache(tuple);
    return name;
}

/* A comparison of rows has one operator for all its columns. */
static bool compares_as_row(const struct key *key)
{
    for (int place = 1; place < key->count; place++)
        if (strcmp(operator_of(key, place, BTLessStrategyNumber),
                   operator_of(key, 0, BTLessStrategyNumber)) != 0)
            return false;
    return true;
}

static void append_names(StringInfo out, const struct key *key, const char *suffix)
{
    for (int place = 0; place < key->count; place++)
        appendStringInfo(out, "%s%s%s", place ? ", " : "", key->columns[place].name, suffix);
}

/* With no length, which a cast would cut a value to. */
static const char *name_of_type(Oid type)
{
    return format_type_extended(type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

static void append_operand(StringInfo out, const struct key *key, int place)
{
    const struct key_column *column = &key->columns[place];
    Oid type = InvalidOid;
    int32 modifier = -1;
    Oid collation = InvalidOid;

    appendStringInfoString(out, column->name);
    get_atttypetypmodcoll(key->table, column->number, &type, &modifier, &collation);
    /* The server finds no operator for a domain over an enum. */
    if (column->operand_type == ANYENUMOID)
        appendStringInfo(out, "::%s", name_of_type(getBaseType(type)));
    if (OidIsValid(column->collation) && column->collation != collation)
        appendStringInfo(out, " COLLATE %s", generate_collation_name(column->collation));
}

static void append_column_order(StringInfo out, const struct key *key, int place, bool is_backward)
{
    append_operand(out, key, place);
    appendStringInfo(
        out, " USING %s NULLS %s",
        operator_of(key, place, is_backward ? BTGreaterStrategyNumber : BTLessStrategyNumber),
        key->columns[place].has_nulls_first != is_backward ? "FIRST" : "LAST");
}

static void append_order(StringInfo out, const struct key *key, bool is_backward)
{
    for (int place = 0; place < key->count; place++) {
        appendStringInfoString(out, place ? ", " : " ORDER BY ");
        append_column_order(out, key, place, is_backward);
    }
}

/* The planner cannot read a value that is hidden in a subquery. */
static char *literal_of(const struct key *key, int place, const char *value, bool is_hidden)
{
    Oid type = getBaseType(get_atttype(key->table, key->columns[place].number));
    char *literal = quote_literal_cstr(value);

    /* The server infers any other literal's type. */
    if (is_hidden || type_is_rowtype(type))
        literal = psprintf("%s::%s", literal, name_of_type(type));
    return is_hidden ? psprintf("(SELECT %s)", literal) : literal;
}

/* Turns each value into SQL. The functions below take keys in that form. */
static char **literals_of(const struct key *key, char **values, bool are_hidden)
{
    char **literals = values ? palloc(sizeof *literals * key->count) : NULL;

    for (int place = 0; literals && place < key->count; place++)
        literals[place] = literal_of(key, place, values[place], are_hidden);
    return literals;
}

static void append_literals(StringInfo out, const struct key *key, char **literals)
{
    for (int place = 0; place < key->count; place++)
        appendStringInfo(out, "%s%s", place ? ", " : "", literals[place]);
}

/* Terms are added to the conjunction that is open at the end of `out`. */
static void begin_term(StringInfo out)
{
    if (out->len && out->data[out->len - 1] != '(')
        appendStringInfoString(out, " AND ");
}

static void append_term(StringInfo out, const struct key *key, int place, StrategyNumber strategy,
                        const char *literal)
{
    begin_term(out);
    append_operand(out, key, place);
    appendStringInfo(out, " %s %s", operator_of(key, place, strategy), literal);
}

static void append_row_term(StringInfo out, const struct key *key, StrategyNumber strategy,
                            char **literals)
{
    begin_term(out);
    for (int place = 0; place < key->count; place++) {
        appendStringInfoString(out, place ? ", " : "(");
        append_operand(out, key, place);
    }
    appendStringInfo(out, ") %s (", operator_of(key, 0, strategy));
    append_literals(out, key, literals);
    appendStringInfoChar(out, ')');
}

/* For the keys whose first `count` columns have those values. */
static void append_prefix(StringInfo out, const struct key *key, int count, char **literals)
{
    for (int place = 0; place < count; place++)
        append_term(out, key, place, BTEqualStrategyNumber, literals[place]);
}

/* Equal values may be spelled differently, as 1.0 and 1.00 are. */
static bool are_equal(const struct key *key, int place, char *one, char *other)
{
    const struct key_column *column = &key->columns[place];
    Oid type = InvalidOid;
    int32 modifier = -1;
    Oid collation = InvalidOid;
    Oid input = InvalidOid;
    Oid parameter = InvalidOid;

    if (!strcmp(one, other))
        return true;
    get_atttypetypmodcoll(key->table, column->number, &type, &modifier, &collation);
    type = getBaseTypeAndTypmod(type, &modifier);
    getTypeInputInfo(type, &input, &parameter);
    return !DatumGetInt32(OidFunctionCall2Coll(
        get_opfamily_proc(column->family, column->operand_type, column->operand_type, BTORDER_PROC),
        column->collation, OidInputFunctionCall(input, one, parameter, modifier),
        OidInputFunctionCall(input, other, parameter, modifier)));
}

/* The terms on the first column alone let the planner see that the range is short. */
static void append_as_rows(StringInfo out, const struct key *key, char **after, char **up_to)
{
    appendStringInfoChar(out, '(');
    append_row_term(out, key, BTGreaterStrategyNumber, after);
    append_row_term(out, key, BTLessEqualStrategyNumber, up_to);
    append_term(out, key, 0, BTGreaterEqualStrategyNumber, *after);
    append_term(out, key, 0, BTLessEqualStrategyNumber, *up_to);
    appendStringInfoChar(out, ')');
}

/* Each part fixes some columns and bounds the next. From (5, 8) to (7, 3) they are:
 * a > 5 AND a < 7; a = 5 AND b > 8; a = 7 AND b <= 3. The ends share `common` columns. */
static void append_as_parts(StringInfo out, const struct key *key, char **after, char **up_to,
                            int common)
{
    for (int place = common; place < key->count; place++) {
        appendStringInfoString(out, place == common ? "((" : ") OR (");
        if (after && place > common) {
            append_prefix(out, key, place, after);
            append_term(out, key, place, BTGreaterStrategyNumber, after[place]);
            appendStringInfoString(out, ") OR (");
        }
        append_prefix(out, key, place, up_to);
        if (after && place == common)
            append_term(out, key, place, BTGreaterStrategyNumber, after[place]);
        append_term(out, key, place,
                    place == key->count - 1 ? BTLessEqualStrategyNumber : BTLessStrategyNumber,
                    up_to[place]);
    }
    appendStringInfoString(out, "))");
}

/* A comparison of rows, as in (a, b) <= (7, 3), ends an index scan only once `a` has passed 7. So
 * it serves only if the following key has. Otherwise the range goes in parts, a scan for each. */
PG_FUNCTION_INFO_V1(tidegate_sql_key_range);
Datum tidegate_sql_key_range(PG_FUNCTION_ARGS)
{
    const struct key *key = key_argument(fcinfo);
    char **after = values_argument(fcinfo, 2, key);
    char **up_to = values_argument(fcinfo, 3, key);
    char **following = values_argument(fcinfo, 4, key);
    int common = 0;
    StringInfoData out;

    if (!up_to)
        return CStringGetTextDatum("false");
    while (after && common < key->count - 1 && are_equal(key, common, after[common], up_to[common]))
        common++;
    bool is_row = key->count > 1 && after && !common && following &&
                  !are_equal(key, 0, *up_to, *following) && compares_as_row(key);
    after = literals_of(key, after, PG_GETARG_BOOL(5));
    up_to = literals_of(key, up_to, PG_GETARG_BOOL(5));
    initStringInfo(&out);
    if (is_row)
        append_as_rows(&out, key, after, up_to);
    else
        append_as_parts(&out, key, after, up_to, common);
    return text_of(&out);
}

static void open_select(StringInfo out, const struct key *key)
{
    appendStringInfoString(out, "(SELECT ");
    append_names(out, key, "");
    appendStringInfoString(out, " FROM ");
}

static void append_table(StringInfo out, const struct key *key)
{
    appendStringInfoString(
        out, DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(key->table))));
}

static void close_select(StringInfo out, const struct key *key, int64 skipped, int64 taken)
{
    append_order(out, key, false);
    appendStringInfo(out, " OFFSET " INT64_FORMAT " LIMIT " INT64_FORMAT ")", skipped, taken);
}

/* With an OR, the scan would start at the index's beginning. So the keys after (5, 8) come from one
 * short scan for a = 5 AND b > 8, and another for a > 5. */
static void append_scans_after(StringInfo out, const struct key *key, char **after, int64 taken)
{
    for (int place = 0; place < key->count; place++) {
        appendStringInfoString(out, place ? " UNION ALL " : "(");
        open_select(out, key);
        append_table(out, key);
        appendStringInfoString(out, " WHERE (");
        append_prefix(out, key, place, after);
        append_term(out, key, place, BTGreaterStrategyNumber, after[place]);
        appendStringInfoChar(out, ')');
        close_select(out, key, 0, taken);
    }
    appendStringInfoString(out, ") scans");
}

/* The end is checked outside the scan, where it cannot lead the planner to another index. */
PG_FUNCTION_INFO_V1(tidegate_sql_next_keys);
Datum tidegate_sql_next_keys(PG_FUNCTION_ARGS)
{
    const struct key *key = key_argument(fcinfo);
    char **after = literals_of(key, values_argument(fcinfo, 2, key), PG_GETARG_BOOL(6));
    char **up_to = literals_of(key, values_argument(fcinfo, 3, key), false);
    bool is_row = compares_as_row(key);
    StringInfoData out;

    if (!up_to || PG_ARGISNULL(4) || PG_ARGISNULL(5))
        PG_RETURN_NULL();
    int64 skipped = PG_GETARG_INT64(4);
    int64 taken = PG_GETARG_INT64(5);
    initStringInfo(&out);
    open_select(&out, key);
    if (after && !is_row)
        append_scans_after(&out, key, after, Min(skipped, PG_INT64_MAX - taken) + taken);
    else
        append_table(&out, key);
    if (after && is_row) {
        appendStringInfoString(&out, " WHERE (");
        append_row_term(&out, key, BTGreaterStrategyNumber, after);
        appendStringInfoChar(&out, ')');
    }
    close_select(&out, key, skipped, taken);
    appendStringInfoString(&out, " keys WHERE ");
    append_as_parts(&out, key, NULL, up_to, 0);
    return text_of(&out);
}

PG_FUNCTION_INFO_V1(tidegate_sql_key_list);
Datum tidegate_sql_key_list(PG_FUNCTION_ARGS)
{
    StringInfoData out;

    initStringInfo(&out);
    append_names(&out, key_argument(fcinfo), text_to_cstring(PG_GETARG_TEXT_PP(2)));
    return text_of(&out);
}

PG_FUNCTION_INFO_V1(tidegate_sql_key_order);
Datum tidegate_sql_key_order(PG_FUNCTION_ARGS)
{
    StringInfoData out;

    initStringInfo(&out);
    append_order(&out, key_argument(fcinfo), PG_GETARG_BOOL(2));
    return text_of(&out);
}

static int place_of(const struct key *key, AttrNumber number)
{
    for (int place = 0; place < key->count; place++)
        if (key->columns[place].number == number)
            return place;
    elog(ERROR, "column %d is not in the job's key", number);
}

PG_FUNCTION_INFO_V1(tidegate_sql_column_order);
Datum tidegate_sql_column_order(PG_FUNCTION_ARGS)
{
    const struct key *key = key_argument(fcinfo);
    StringInfoData out;

    initStringInfo(&out);
    append_column_order(&out, key, place_of(key, PG_GETARG_INT16(2)), PG_GETARG_BOOL(3));
    return text_of(&out);
}

PG_FUNCTION_INFO_V1(tidegate_sql_column_bound);
Datum tidegate_sql_column_bound(PG_FUNCTION_ARGS)
{
    const struct key *key = key_argument(fcinfo);
    int place = place_of(key, PG_GETARG_INT16(2));
    StringInfoData out;

    initStringInfo(&out);
    append_term(&out, key, place,
                PG_GETARG_BOOL(3) ? BTLessEqualStrategyNumber : BTGreaterEqualStrategyNumber,
                literal_of(key, place, text_to_cstring(PG_GETARG_TEXT_PP(4)), false));
    return text_of(&out);
}

/* These two serve a database that still has version 1.0 of the extension. */
PG_FUNCTION_INFO_V1(tidegate_sql_key_names);
Datum tidegate_sql_key_names(PG_FUNCTION_ARGS)
{
    const struct key *key = key_primary(PG_GETARG_OID(0));
    StringInfoData out;

    if (!key)
        PG_RETURN_NULL();
    initStringInfo(&out);
    append_names(&out, key, text_to_cstring(PG_GETARG_TEXT_PP(1)));
    return text_of(&out);
}

PG_FUNCTION_INFO_V1(tidegate_sql_key_literals);
Datum tidegate_sql_key_literals(PG_FUNCTION_ARGS)
{
    const struct key *key = key_primary(PG_GETARG_OID(0));
    char **values = values_argument(fcinfo, 1, key);
    StringInfoData out;

    if (!values)
        PG_RETURN_NULL();
    initStringInfo(&out);
    append_literals(&out, key, literals_of(key, values, false));
    return text_of(&out);
}
/* NOLINTEND(performance-no-int-to-ptr) */
