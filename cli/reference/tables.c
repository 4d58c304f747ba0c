#include "reference/tables.h"

#include "util/number.h"
#include "util/rows.h"

/* A key, and the way to it from the top of its table. */
struct place {
    const struct place *parent;
    const struct tidegate_setting *row;
};

static const char *const type_names[] = {
    [TIDEGATE_BOOLEAN] = "boolean",
    [TIDEGATE_INTEGER] = "whole number",
    [TIDEGATE_NUMBER] = "number",
    [TIDEGATE_DURATION] = "duration",
    [TIDEGATE_INTEGER_OR_DURATION] = "whole number or duration",
    [TIDEGATE_TEXT] = "text",
    [TIDEGATE_GROUP] = "group",
    [TIDEGATE_MAP] = "map of ",
    [TIDEGATE_LIST] = "list of ",
};

/* A policy's text must not end its cell or its row, nor become HTML. */
static void write_text(FILE *out, const char *text, bool is_code)
{
    for (; text && *text; text++) {
        is_code ^= *text == '`';
        if (*text == '|' || (*text == '<' && !is_code))
            fputc('\\', out);
        fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
    }
}

static void write_literal(FILE *out, const char *before, const char *value, uint32_t type)
{
    int64_t unused = 0;

    if (!value)
        return;
    bool is_bare =
        type != TIDEGATE_TEXT && type != TIDEGATE_CHOICE && duration_parse(value, &unused);
    fprintf(out, "%s%s", before, is_bare ? "`" : "`\"");
    write_text(out, value, true);
    fputs(is_bare ? "`" : "\"`", out);
}

static bool is_collection(const struct tidegate_setting *row)
{
    return row->type == TIDEGATE_MAP || row->type == TIDEGATE_LIST;
}

static const struct tidegate_setting *innermost(const struct tidegate_setting *row)
{
    while (is_collection(row))
        row = row->members;
    return row;
}

/* The first key of the table whose groups have the same keys as this one's. */
static const struct tidegate_setting *first_alike(const struct tidegate_setting *table,
                                                  const struct tidegate_setting *key)
{
    const struct tidegate_setting *group = innermost(key);

    EACH_ROW (struct tidegate_setting, row, table)
        if (group->type == TIDEGATE_GROUP && row->type == TIDEGATE_GROUP &&
            row->members == group->members)
            return row;
    return key;
}

static void write_path(FILE *out, const struct place *place)
{
    if (place->parent) {
        write_path(out, place->parent);
        for (const struct tidegate_setting *row = place->parent->row; is_collection(row);
             row = row->members)
            fputs(row->type == TIDEGATE_MAP ? ".NAME" : "[]", out);
        fputc('.', out);
    }
    fputs(place->row->name, out);
}

static void write_type(FILE *out, const struct tidegate_setting *row)
{
    if (is_collection(row)) {
        fputs(type_names[row->type], out);
        write_type(out, row->members);
    } else if (row->type == TIDEGATE_CHOICE) {
        for (const char *const *choice = row->choices; *choice; choice++)
            write_literal(out, choice == row->choices ? "" : ", ", *choice, row->type);
    } else {
        fputs(type_names[row->type], out);
        write_literal(out, " >= ", row->at_least, row->type);
        write_literal(out, " > ", row->above, row->type);
        write_literal(out, row->at_least || row->above ? " and <= " : " <= ", row->at_most,
                      row->type);
    }
}

static void write_rows(FILE *out, const struct tidegate_setting *table, const struct place *parent)
{
    EACH_ROW (struct tidegate_setting, row, table) {
        const struct place place = {parent, row};
        const struct tidegate_setting *alike = first_alike(table, row);

        fputs("| `", out);
        write_path(out, &place);
        fputs("` | ", out);
        write_type(out, row);
        if (alike != row)
            fprintf(out, " like `%s`", alike->name);
        fputs(row->required ? " | required" : " | ", out);
        write_literal(out, "", row->required ? NULL : row->preset, row->type);
        fputs(" | ", out);
        write_text(out, row->help, false);
        fputs(" |\n", out);
        if (alike == row && innermost(row)->type == TIDEGATE_GROUP)
            write_rows(out, innermost(row)->members, &place);
    }
}

void write_setting_rows(FILE *out, const struct tidegate_setting *table)
{
    write_rows(out, table, NULL);
}

void write_metric_rows(FILE *out, const struct tidegate_metric *table, const char *policy)
{
    EACH_ROW (struct tidegate_metric, row, table) {
        fputs("| `", out);
        if (policy)
            fprintf(out, "tidegate_policy_%s_", policy);
        fprintf(out, "%s` | %s | ", row->name, row->type == TIDEGATE_COUNTER ? "counter" : "gauge");
        write_text(out, row->help, false);
        fputs(" |\n", out);
    }
}
