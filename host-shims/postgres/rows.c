/* The SQL functions that make a request. They give its answer as typed rows:
 *
 *     SELECT * FROM report_rows('status', NULL, 'monitors.*')
 *         AS ("$key" text, "limit" bigint, "forecast.finish" timestamptz)
 *
 * A path is keys joined by dots. The last argument is the path from the answer to the rows. In it,
 * `*` stands for each member or item. An empty one makes the whole answer one row.
 *
 * A column's name is the path from its row to its value, which is null if there is none. Two names
 * are special: "$" is the row itself, and "$key" is the key that the first `*` stood for. */
#include "requests.h"
#include "values.h"

#include <catalog/namespace.h>
#include <catalog/pg_type.h>
#include <common/shortest_dec.h>
#include <common/string.h>
#include <funcapi.h>
#include <math.h>
#include <mb/pg_wchar.h>
#include <utils/acl.h>
#include <utils/builtins.h>
#include <utils/json.h>
#include <utils/jsonb.h>
#include <utils/numeric.h>
#include <utils/timestamp.h>

/* In Unix milliseconds. A long pause can push a forecast past this, and it is then null. */
#define YEAR_10000 INT64CONST(253402300800000)

/* NOLINTBEGIN(performance-no-int-to-ptr) */

/* An answer may hold text from another database. A character that this one lacks becomes "?". */
static char *in_database_encoding(const char *utf8)
{
    int length = (int)strlen(utf8);
    int encoding = GetDatabaseEncoding();
    Oid conversion = encoding == PG_UTF8 || pg_is_ascii(utf8)
                         ? InvalidOid
                         : FindDefaultConversionProc(PG_UTF8, encoding);

    if (!OidIsValid(conversion))
        return pg_any_to_server(utf8, length, PG_UTF8);
    int capacity = length * MAX_CONVERSION_GROWTH + 1;
    char *converted = palloc0(capacity);
    for (int read = 0, written = 0; read < length;) {
        read += pg_do_encoding_conversion_buf(
            conversion, PG_UTF8, encoding, (unsigned char *)utf8 + read, length - read,
            (unsigned char *)converted + written, capacity - written, true);
        written += (int)strlen(converted + written);
        if (read < length) {
            converted[written++] = '?';
            read += pg_utf_mblen((const unsigned char *)utf8 + read);
        }
    }
    return converted;
}

static JsonbValue jsonb_string(const char *utf8)
{
    char *text = in_database_encoding(utf8);

    return (JsonbValue){jbvString, .val.string = {(int)strlen(text), text}};
}

static JsonbValue jsonb_scalar(const struct value *value)
{
    if (value->type == VALUE_TEXT)
        return jsonb_string(value_text(value));
    if (value->type == VALUE_BOOLEAN)
        return (JsonbValue){jbvBool, .val.boolean = value->integer};
    if (value->type == VALUE_INTEGER)
        return (JsonbValue){jbvNumeric, .val.numeric = int64_to_numeric(value->integer)};
    if (value->type != VALUE_REAL || !isfinite(value->real))
        return (JsonbValue){jbvNull};
    /* The server's own cast would round to 15 digits. */
    Datum number =
        DirectFunctionCall3(numeric_in, CStringGetDatum(double_to_shortest_decimal(value->real)),
                            ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
    return (JsonbValue){jbvNumeric, .val.numeric = DatumGetNumeric(number)};
}

static JsonbValue *push_container(JsonbParseState **state, const struct value *container)
{
    bool is_object = container->type == VALUE_OBJECT;

    pushJsonbValue(state, is_object ? WJB_BEGIN_OBJECT : WJB_BEGIN_ARRAY, NULL);
    EACH_MEMBER (member, container) {
        JsonbValue key = jsonb_string(member->key);
        JsonbValue scalar = jsonb_scalar(member);

        if (is_object)
            pushJsonbValue(state, WJB_KEY, &key);
        if (member->type >= VALUE_OBJECT)
            push_container(state, member);
        else
            pushJsonbValue(state, is_object ? WJB_VALUE : WJB_ELEM, &scalar);
    }
    return pushJsonbValue(state, is_object ? WJB_END_OBJECT : WJB_END_ARRAY, NULL);
}

static Datum datum_of(const struct value *value, Form_pg_attribute column, bool *is_null)
{
    Oid wanted = column->atttypid;
    JsonbParseState *state = NULL;

    *is_null = !value || value->type == VALUE_NULL;
    if (*is_null)
        return 0;
    if (wanted == TEXTOID && value->type == VALUE_TEXT)
        return CStringGetTextDatum(in_database_encoding(value_text(value)));
    if (wanted == BOOLOID && value->type == VALUE_BOOLEAN)
        return BoolGetDatum(value->integer);
    if (wanted == INT8OID && value->type == VALUE_INTEGER)
        return Int64GetDatum(value->integer);
    if (wanted == FLOAT8OID && value->type == VALUE_REAL)
        return Float8GetDatum(value->real);
    if (wanted == JSONBOID && value->type >= VALUE_OBJECT)
        return JsonbPGetDatum(JsonbValueToJsonb(push_container(&state, value)));
    if (wanted != TIMESTAMPTZOID || value->type != VALUE_INTEGER)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("the answer's \"%s\" is not of type %s", NameStr(column->attname),
                       format_type_be(wanted)));
    *is_null = value->integer < 0 || value->integer >= YEAR_10000;
    return TimestampTzGetDatum(*is_null ? 0 : time_t_to_timestamptz(0) + value->integer * 1000);
}

/* What follows the path's first key if that is `key`, or else NULL. */
static const char *after_key(const char *path, const char *key)
{
    size_t length = strcspn(path, ".");

    if (strncmp(path, key, length) != 0 || key[length])
        return NULL;
    return path[length] ? path + length + 1 : "";
}

static const struct value *find(const struct value *value, const char *path)
{
    if (!*path)
        return value;
    EACH_MEMBER (member, value) {
        const char *rest = after_key(path, member->key);

        if (rest)
            return find(member, rest);
    }
    return NULL;
}

static void add_row(ReturnSetInfo *rows, const struct value *row, const char *key)
{
    int count = rows->setDesc->natts;
    Datum *datums = palloc(count * sizeof *datums);
    bool *nulls = palloc(count * sizeof *nulls);

    for (int index = 0; index < count; index++) {
        Form_pg_attribute column = TupleDescAttr(rows->setDesc, index);
        const char *name = NameStr(column->attname);

        nulls[index] = false;
        datums[index] =
            key && column->atttypid == TEXTOID && !strcmp(name, "$key")
                ? CStringGetTextDatum(in_database_encoding(key))
                : datum_of(strcmp(name, "$") ? find(row, name) : row, column, &nulls[index]);
    }
    tuplestore_putvalues(rows->setResult, rows->setDesc, datums, nulls);
}

static void add_rows(ReturnSetInfo *rows, const struct value *value, const char *path,
                     const char *key)
{
    if (!*path) {
        add_row(rows, value, key);
        return;
    }
    const char *after_star = after_key(path, "*");
    EACH_MEMBER (member, value) {
        const char *rest = after_star ? after_star : after_key(path, member->key);

        if (rest)
            add_rows(rows, member, rest, after_star && !key ? member->key : key);
    }
}

static int sqlstate_of(int64 result)
{
    switch (result) {
    case TIDEGATE_BAD_REQUEST:
        return ERRCODE_INVALID_PARAMETER_VALUE;
    case TIDEGATE_NOT_FOUND:
        return ERRCODE_UNDEFINED_OBJECT;
    case TIDEGATE_CONFLICT:
        return ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
    case TIDEGATE_TOO_LARGE:
        return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
    case TIDEGATE_BUSY:
        return ERRCODE_OBJECT_IN_USE;
    case TIDEGATE_BAD_CONFIG:
        return ERRCODE_CONFIG_FILE_ERROR;
    default:
        return ERRCODE_SYSTEM_ERROR;
    }
}

static Datum return_rows(FunctionCallInfo call, const struct value *answer, Datum path)
{
    if (answer->integer != TIDEGATE_OK) {
        const struct value *message = find(answer, "error.message");

        ereport(
            ERROR, errcode(sqlstate_of(answer->integer)),
            errmsg("%s", message ? in_database_encoding(value_text(message)) : "out of memory"));
    }
    InitMaterializedSRF(call, MAT_SRF_USE_EXPECTED_DESC);
    add_rows((ReturnSetInfo *)call->resultinfo, answer, TextDatumGetCString(path), NULL);
    return 0;
}

PG_FUNCTION_INFO_V1(tidegate_sql_request_rows);
Datum tidegate_sql_request_rows(PG_FUNCTION_ARGS)
{
    const char *request = DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(0)));

    return return_rows(fcinfo, requests_send(request, ANSWER_VALUES), PG_GETARG_DATUM(1));
}

/* For the views, and so only for requests that change nothing. It goes by the grants on
 * tidegate.report, which the views of 1.0 called, so that an update takes no role's access away. */
PG_FUNCTION_INFO_V1(tidegate_sql_report_rows);
Datum tidegate_sql_report_rows(PG_FUNCTION_ARGS)
{
    if (!DatumGetBool(DirectFunctionCall2(
            has_function_privilege_name,
            CStringGetTextDatum("tidegate.report(pg_catalog.text, pg_catalog.text)"),
            CStringGetTextDatum("EXECUTE"))))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, "report");
    const char *op =
        PG_ARGISNULL(0) || PG_ARGISNULL(2) ? "" : TextDatumGetCString(PG_GETARG_DATUM(0));

    if (!strcmp(op, "samples"))
        return return_rows(fcinfo, requests_send("", ANSWER_SAMPLES), PG_GETARG_DATUM(2));
    if (strcmp(op, "status") != 0 && strcmp(op, "history") != 0 && strcmp(op, "metrics") != 0 &&
        strcmp(op, "audit") != 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("give a path, and the op status, history, metrics, samples or audit"));
    StringInfo request = makeStringInfo();
    appendStringInfo(request, "{\"op\":\"%s\",\"name\":", op);
    if (PG_ARGISNULL(1))
        appendStringInfoString(request, "null");
    else
        escape_json(request, TextDatumGetCString(PG_GETARG_DATUM(1)));
    appendStringInfoChar(request, '}');
    return return_rows(fcinfo, requests_send(request->data, ANSWER_VALUES), PG_GETARG_DATUM(2));
}

/* JSON in and out. All of the SQL of 1.0 uses it, in each database until that is updated. */
PG_FUNCTION_INFO_V1(tidegate_sql_exchange);
Datum tidegate_sql_exchange(PG_FUNCTION_ARGS)
{
    const char *answer = requests_send(TextDatumGetCString(PG_GETARG_DATUM(0)), ANSWER_JSON);

    return CStringGetTextDatum(in_database_encoding(answer));
}
/* NOLINTEND(performance-no-int-to-ptr) */
