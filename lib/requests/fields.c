#include "requests/fields.h"

#include "util/error.h"
#include "util/number.h"
#include "util/spelling.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *const type_names[] = {
    [JSON_NULL] = "null",       [JSON_BOOLEAN] = "true or false", [JSON_NUMBER] = "a number",
    [JSON_STRING] = "a string", [JSON_OBJECT] = "an object",      [JSON_ARRAY] = "an array",
};

void fields_fault(struct tidegate_error *error, const char *format, ...)
{
    va_list arguments;

    if (error->code)
        return;
    va_start(arguments, format);
    error_format_list(error, TIDEGATE_BAD_REQUEST, format, arguments);
    va_end(arguments);
}

static bool json_expect(const struct json *value, enum json_type type, const char *what,
                        struct tidegate_error *error)
{
    if (value && value->type != type)
        fields_fault(error, "%s must be %s, not %s", what, type_names[type],
                     type_names[value->type]);
    return value && value->type == type;
}

int64_t json_to_integer(const struct json *value, const char *what, int64_t absent,
                        struct tidegate_error *error)
{
    int64_t integer = absent;

    if (json_expect(value, JSON_NUMBER, what, error) && integer_parse(value->text, &integer))
        fields_fault(error, "%s must be a whole number of at most 2^63-1, not %.40s", what,
                     value->text);
    return integer;
}

void fields_begin(struct fields *fields, const struct json *object, const char *what,
                  struct tidegate_error *error)
{
    fields->object = json_expect(object, JSON_OBJECT, what, error) ? object : NULL;
    fields->error = error;
    fields->found = 0;
    fields->asked_count = 0;
}

const struct json *field_any(struct fields *fields, const char *name, enum presence presence)
{
    const struct json *value = json_member(fields->object, name);

    if (fields->asked_count < FIELDS_MAX)
        fields->asked[fields->asked_count++] = name;
    fields->found += value != NULL;
    if (value && value->type != JSON_NULL)
        return value;
    if (presence == REQUIRED)
        fields_fault(fields->error, "%s is required", name);
    return NULL;
}

const struct json *field(struct fields *fields, const char *name, enum json_type type,
                         enum presence presence)
{
    const struct json *value = field_any(fields, name, presence);

    return json_expect(value, type, name, fields->error) ? value : NULL;
}

const char *field_text(struct fields *fields, const char *name, enum presence presence)
{
    const struct json *value = field(fields, name, JSON_STRING, presence);

    return value ? value->text : NULL;
}

bool field_flag(struct fields *fields, const char *name)
{
    const struct json *value = field(fields, name, JSON_BOOLEAN, OPTIONAL);

    return value && *value->text == 't';
}

int64_t field_count(struct fields *fields, const char *name, enum presence presence, int64_t absent)
{
    const struct json *value = field_any(fields, name, presence);
    int64_t count = json_to_integer(value, name, absent, fields->error);

    if (value && count < 0)
        fields_fault(fields->error, "%s must not be negative", name);
    return count;
}

struct tidegate_reading json_to_reading(const struct json *value, const char *what,
                                        struct tidegate_error *error)
{
    struct tidegate_reading reading = {.known = json_expect(value, JSON_NUMBER, what, error)};

    /* One too large reads as infinite, which the library takes as missing. */
    if (reading.known)
        (void)real_parse(value->text, &reading.value);
    return reading;
}

struct tidegate_reading field_reading(struct fields *fields, const char *name)
{
    return json_to_reading(field_any(fields, name, OPTIONAL), name, fields->error);
}

uint32_t field_choice(struct fields *fields, const char *name, const char *(*name_of)(uint32_t))
{
    const char *text = field_text(fields, name, REQUIRED);
    char offered[256] = "";

    if (!text)
        return 0;
    for (uint32_t value = 0; name_of(value); value++)
        if (!strcasecmp(name_of(value), text))
            return value;
    for (uint32_t value = 0; name_of(value); value++) {
        size_t length = strlen(offered);
        snprintf(offered + length, sizeof offered - length, "%s%s", value ? ", " : "",
                 name_of(value));
    }
    fields_fault(fields->error, "%s must be one of %s, not \"%.80s\"", name, offered, text);
    return 0;
}

static void fault_unexpected(struct fields *fields, const struct json *member)
{
    struct spelling spelling = {.typed = member->key};

    for (size_t index = 0; index < fields->asked_count; index++) {
        if (!strcmp(fields->asked[index], member->key))
            return;
        spelling_consider(&spelling, fields->asked[index]);
    }
    fields_fault(fields->error, "unknown field \"%.80s\"; the nearest known one is %s", member->key,
                 spelling.nearest);
}

int fields_end(struct fields *fields)
{
    if (fields->object && fields->found != fields->object->count)
        for (const struct json *member = fields->object->first; member && !fields->error->code;
             member = member->next)
            fault_unexpected(fields, member);
    return fields->error->code;
}
