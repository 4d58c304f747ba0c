/* A writer keeps its values as a flat run of records, and turns them into JSON or into a visitor's
 * calls only when asked. So a failed request can drop a half-written answer, and no host's callback
 * runs under one of the library's locks.
 *
 * Record 0 is the outermost object, which has no END record. Records refer to each other by offset,
 * because the buffer moves as it grows. */
#include "requests/writer.h"

#include "requests/json_library.h"
#include "requests/json_mask.h"
#include "util/error.h"
#include "util/number.h"

#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Reserved at open, so that a refusal or a small answer never needs memory. */
    FIRST_CAPACITY = 16 << 10
};

enum kind {
    OBJECT,
    ARRAY,
    END,
    NULL_VALUE,
    BOOLEAN,
    INTEGER,
    REAL,
    NUMBER, /* as text */
    TEXT,
};

/* The key follows it, and then any text. */
struct record {
    enum kind kind;
    size_t bytes;     /* to the next record */
    size_t key_bytes; /* with its NUL, or 0 for no key */
    size_t parent;
    union {
        size_t count;
        bool is_object; /* of an END */
        bool boolean;
        int64_t integer;
        double real;
    };
};

struct buffer {
    char *bytes;
    size_t length;
    size_t capacity;
};

struct tidegate_writer {
    struct buffer records;
    struct buffer json;
    size_t innermost; /* the open object or array */
    size_t floor;     /* the one that tidegate_write_end may not end */
    bool is_out_of_memory;
    const char *mistake;
};

static bool has_failed(const struct tidegate_writer *writer)
{
    return writer->is_out_of_memory || writer->mistake;
}

/* Returns room for that many more bytes, or NULL once the writer has failed. */
static char *reserve(struct tidegate_writer *writer, struct buffer *buffer, size_t bytes)
{
    if (has_failed(writer))
        return NULL;
    if (bytes > buffer->capacity - buffer->length) {
        size_t capacity = buffer->capacity + (bytes > buffer->capacity ? bytes : buffer->capacity);
        char *grown = realloc(buffer->bytes, capacity);

        writer->is_out_of_memory = !grown;
        if (!grown)
            return NULL;
        *buffer = (struct buffer){grown, buffer->length, capacity};
    }
    return buffer->bytes + buffer->length;
}

static struct record *record_at(const struct tidegate_writer *writer, size_t offset)
{
    return (struct record *)(writer->records.bytes + offset);
}

static const char *key_of(const struct record *record)
{
    return record->key_bytes ? (const char *)(record + 1) : NULL;
}

static const char *text_of(const struct record *record)
{
    return (const char *)(record + 1) + record->key_bytes;
}

struct tidegate_writer *tidegate_writer_open(void)
{
    struct tidegate_writer *writer = calloc(1, sizeof *writer);

    if (writer && reserve(writer, &writer->records, FIRST_CAPACITY) &&
        reserve(writer, &writer->json, FIRST_CAPACITY))
        return tidegate_writer_reset(writer);
    tidegate_writer_close(writer);
    return NULL;
}

void tidegate_writer_close(struct tidegate_writer *writer)
{
    if (!writer)
        return;
    free(writer->records.bytes);
    free(writer->json.bytes);
    free(writer);
}

struct tidegate_writer *tidegate_writer_reset(struct tidegate_writer *writer)
{
    *writer = (struct tidegate_writer){writer->records, writer->json};
    *record_at(writer, 0) = (struct record){OBJECT, sizeof(struct record)};
    writer->records.length = sizeof(struct record);
    return writer;
}

int writer_check(const struct tidegate_writer *writer, int mistake_code,
                 struct tidegate_error *error)
{
    if (writer->mistake)
        return error_set(error, mistake_code, "the host wrote %s", writer->mistake);
    return writer->is_out_of_memory ? error_no_memory(error) : TIDEGATE_OK;
}

static void append(struct tidegate_writer *writer, const char *key, struct record record,
                   const char *text)
{
    bool needs_key = record.kind != END && record_at(writer, writer->innermost)->kind == OBJECT;
    size_t text_bytes = text ? strlen(text) + 1 : 0;

    if (needs_key && !key && !has_failed(writer))
        writer->mistake = "a member of an object with no key";
    record.key_bytes = needs_key && key ? strlen(key) + 1 : 0;
    record.bytes = (sizeof record + record.key_bytes + text_bytes + alignof(struct record) - 1) &
                   ~(alignof(struct record) - 1);
    record.parent = writer->innermost;
    struct record *added = (struct record *)reserve(writer, &writer->records, record.bytes);
    if (!added)
        return;
    *added = record;
    if (record.key_bytes)
        memcpy(added + 1, key, record.key_bytes);
    if (text)
        memcpy((char *)(added + 1) + record.key_bytes, text, text_bytes);

    struct record *parent = record_at(writer, writer->innermost);
    parent->count += record.kind != END;
    if (record.kind == END)
        writer->innermost = parent->parent;
    else if (record.kind == OBJECT || record.kind == ARRAY)
        writer->innermost = writer->records.length;
    writer->records.length += record.bytes;
}

void tidegate_write_object(struct tidegate_writer *writer, const char *key)
{
    append(writer, key, (struct record){OBJECT}, NULL);
}

void tidegate_write_array(struct tidegate_writer *writer, const char *key)
{
    append(writer, key, (struct record){ARRAY}, NULL);
}

void tidegate_write_end(struct tidegate_writer *writer)
{
    bool is_object = record_at(writer, writer->innermost)->kind == OBJECT;

    if (writer->innermost != writer->floor)
        append(writer, NULL, (struct record){END, .is_object = is_object}, NULL);
}

void tidegate_write_null(struct tidegate_writer *writer, const char *key)
{
    append(writer, key, (struct record){NULL_VALUE}, NULL);
}

void tidegate_write_boolean(struct tidegate_writer *writer, const char *key, bool value)
{
    append(writer, key, (struct record){BOOLEAN, .boolean = value}, NULL);
}

void tidegate_write_integer(struct tidegate_writer *writer, const char *key, int64_t value)
{
    append(writer, key, (struct record){INTEGER, .integer = value}, NULL);
}

void tidegate_write_text(struct tidegate_writer *writer, const char *key, const char *text)
{
    append(writer, key, (struct record){text ? TEXT : NULL_VALUE}, text);
}

void tidegate_write_real(struct tidegate_writer *writer, const char *key, double value)
{
    append(writer, key, (struct record){isfinite(value) ? REAL : NULL_VALUE, .real = value}, NULL);
}

void tidegate_write_reading(struct tidegate_writer *writer, const char *key,
                            struct tidegate_reading reading)
{
    tidegate_write_real(writer, key, reading.known ? reading.value : NAN);
}

void tidegate_write_optional(struct tidegate_writer *writer, const char *key, int64_t value)
{
    enum kind kind = value == TIDEGATE_NONE ? NULL_VALUE : INTEGER;

    append(writer, key, (struct record){kind, .integer = value}, NULL);
}

void tidegate_write_number(struct tidegate_writer *writer, const char *key, const char *number)
{
    if (number && *number && !number[json_number_length(number)])
        append(writer, key, (struct record){NUMBER}, number);
    else if (!has_failed(writer))
        writer->mistake = "a number that is not in JSON's notation";
}

static void end_what_is_open(struct tidegate_writer *writer)
{
    while (writer->innermost != writer->floor && !has_failed(writer))
        tidegate_write_end(writer);
}

void writer_lend(struct tidegate_writer *writer)
{
    writer->floor = writer->innermost;
}

void writer_take_back(struct tidegate_writer *writer)
{
    end_what_is_open(writer);
    writer->floor = 0;
}

static void print_bytes(struct tidegate_writer *writer, const char *bytes, size_t length)
{
    char *room = reserve(writer, &writer->json, length);

    if (room) {
        memcpy(room, bytes, length);
        writer->json.length += length;
    }
}

static void print(struct tidegate_writer *writer, const char *text)
{
    print_bytes(writer, text, strlen(text));
}

static void print_string(struct tidegate_writer *writer, const char *text)
{
    print(writer, "\"");
    while (*text) {
        size_t plain = 0;

        while ((unsigned char)text[plain] >= ' ' && text[plain] != '"' && text[plain] != '\\')
            plain++;
        print_bytes(writer, text, plain);
        text += plain;
        if (*text)
            print(writer, json_library_escape(*text++));
    }
    print(writer, "\"");
}

static void print_value(struct tidegate_writer *writer, const struct record *record)
{
    switch (record->kind) {
    case OBJECT:
    case ARRAY:
        print(writer, record->kind == OBJECT ? "{" : "[");
        break;
    case END:
        print(writer, record->is_object ? "}" : "]");
        break;
    case NULL_VALUE:
        print(writer, "null");
        break;
    case BOOLEAN:
        print(writer, record->boolean ? "true" : "false");
        break;
    case INTEGER:
        print(writer, integer_format(record->integer).text);
        break;
    case REAL:
        print(writer, real_format(record->real).text);
        break;
    case NUMBER:
        print(writer, text_of(record));
        break;
    case TEXT:
        print_string(writer, text_of(record));
        break;
    }
}

const char *tidegate_writer_json(struct tidegate_writer *writer)
{
    bool is_first = true; /* in its object or array */

    end_what_is_open(writer);
    writer->json.length = 0;
    for (size_t at = 0; at < writer->records.length; at += record_at(writer, at)->bytes) {
        const struct record *record = record_at(writer, at);

        if (!is_first && record->kind != END)
            print(writer, ",");
        if (key_of(record)) {
            print_string(writer, key_of(record));
            print(writer, ":");
        }
        print_value(writer, record);
        is_first = record->kind == OBJECT || record->kind == ARRAY;
    }
    print_bytes(writer, "}", sizeof "}");
    return has_failed(writer) ? NULL : writer->json.bytes;
}

/* A number that was written as text is visited as the nearest value. */
static struct record parse_number(const char *text)
{
    struct record record = {INTEGER};

    if (integer_parse(text, &record.integer) == NUMBER_OK)
        return record;
    (void)real_parse(text, &record.real);
    record.kind = isfinite(record.real) ? REAL : NULL_VALUE;
    return record;
}

static void visit_record(const struct record *record, const char *key,
                         const struct tidegate_visitor *visitor, void *context)
{
    const struct record value = record->kind == NUMBER ? parse_number(text_of(record)) : *record;

    if (value.kind == OBJECT && visitor->object)
        visitor->object(context, key, value.count);
    else if (value.kind == ARRAY && visitor->array)
        visitor->array(context, key, value.count);
    else if (value.kind == END && visitor->end)
        visitor->end(context, value.is_object);
    else if (value.kind == NULL_VALUE && visitor->null)
        visitor->null(context, key);
    else if (value.kind == BOOLEAN && visitor->boolean)
        visitor->boolean(context, key, value.boolean);
    else if (value.kind == INTEGER && visitor->integer)
        visitor->integer(context, key, value.integer);
    else if (value.kind == REAL && visitor->real)
        visitor->real(context, key, value.real);
    else if (value.kind == TEXT && visitor->text)
        visitor->text(context, key, text_of(record));
}

/* Returns the offset of that member of the outermost object, or 0. */
static size_t find_member(const struct tidegate_writer *writer, const char *member)
{
    for (size_t at = 0; at < writer->records.length; at += record_at(writer, at)->bytes) {
        const struct record *record = record_at(writer, at);

        if (!record->parent && key_of(record) && !strcmp(key_of(record), member))
            return at;
    }
    return 0;
}

int writer_visit(const struct tidegate_writer *writer, const char *member,
                 const struct tidegate_visitor *visitor, void *context)
{
    static const struct record outermost_end = {END, .is_object = true};
    size_t at = member ? find_member(writer, member) : 0;
    size_t depth = 0;

    if (member && !at)
        return TIDEGATE_NOT_FOUND;
    do {
        const struct record *record =
            at < writer->records.length ? record_at(writer, at) : &outermost_end;

        visit_record(record, depth ? key_of(record) : NULL, visitor, context);
        depth += record->kind == OBJECT || record->kind == ARRAY;
        depth -= record->kind == END;
        at += record->bytes;
    } while (depth);
    return TIDEGATE_OK;
}
