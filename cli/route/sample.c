#include "route/sample.h"

#include "requests/json_tree.h"
#include "util/error.h"
#include "util/text.h"

#include <string.h>

bool sample_open(struct sample *sample, const char *path, const char *router,
                 const struct attribute_names *wanted, struct tidegate_error *error)
{
    struct lines *lines = &sample->lines;

    *sample = (struct sample){.router = router, .wanted = wanted};
    if (!lines_open(lines, path, INPUT_LINE_MAX, error))
        return false;
    if (!lines_next_filled(lines))
        return !error->code && error_false(error, "%s is empty", lines->name);
    lines->is_held = true;
    sample->is_csv = !strchr("{[", lines->text[strspn(lines->text, " \t")]);
    return !sample->is_csv || columns_open(&sample->columns, lines, wanted->names);
}

void sample_close(struct sample *sample)
{
    columns_close(&sample->columns);
    lines_close(&sample->lines);
    arena_free(&sample->arena);
}

/* An attribute may be called op too, so that alone does not make a whole request. */
static bool is_whole_request(const struct sample *sample, const struct json *object)
{
    const struct json *attrs = json_member(object, "attrs");

    if (attrs && attrs->type != JSON_STRING)
        return true;
    for (size_t index = 0; index < sample->wanted->count; index++)
        if (json_member(object, sample->wanted->names[index]))
            return false;
    return json_member(object, "op") != NULL;
}

static bool says_other(const struct json *request, const char *key, const char *expected)
{
    const struct json *member = json_member(request, key);

    return member && member->type == JSON_STRING && strcmp(member->text, expected) != 0;
}

static bool read_values(struct sample *sample, const struct json *attrs)
{
    struct lines *lines = &sample->lines;

    if (attrs && attrs->type != JSON_OBJECT && attrs->type != JSON_NULL)
        return lines_fault(lines, lines->number, "attrs must be an object");
    memset(sample->values, 0, sample->wanted->count * sizeof *sample->values);
    EACH_JSON (member, attrs) {
        size_t index = attribute_find(sample->wanted, member->key);

        if (index == sample->wanted->count || member->type == JSON_NULL)
            continue;
        if (member->type != JSON_STRING || sample->values[index].bytes)
            return lines_fault(lines, lines->number, "the attribute %.80s must be one string",
                               member->key);
        sample->values[index] = (struct tidegate_text){member->text, strlen(member->text)};
    }
    return true;
}

static bool next_json(struct sample *sample)
{
    struct lines *lines = &sample->lines;

    while (lines_next_filled(lines)) {
        const struct json *object = NULL;
        struct tidegate_error fault;

        arena_reset(&sample->arena);
        if (json_parse(&sample->arena, lines->text, lines->length, &object, &fault))
            return lines_fault(lines, lines->number, "each line must be one JSON object: %s",
                               fault.message);
        if (object->type != JSON_OBJECT)
            return lines_fault(lines, lines->number, "each line must be one JSON object");
        if (!is_whole_request(sample, object))
            return read_values(sample, object);
        if (!says_other(object, "op", "route") && !says_other(object, "name", sample->router))
            return read_values(sample, json_member(object, "attrs"));
        sample->skipped++;
    }
    return false;
}

static bool next_csv(struct sample *sample)
{
    const struct row *row = columns_next(&sample->columns);

    for (size_t index = 0; row && index < sample->wanted->count; index++) {
        const char *cell = row_cell(row, sample->columns.positions[index]);

        sample->values[index] = (struct tidegate_text){cell, cell ? strlen(cell) : 0};
        if (cell && !text_is_valid(cell, sample->values[index].length))
            return lines_fault(&sample->lines, row->line, "the %s is not UTF-8; save it as UTF-8",
                               sample->wanted->names[index]);
    }
    return row != NULL;
}

const struct tidegate_text *sample_next(struct sample *sample)
{
    return (sample->is_csv ? next_csv : next_json)(sample) ? sample->values : NULL;
}
