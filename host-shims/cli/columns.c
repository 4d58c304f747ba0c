#include "columns.h"

#include "small_file.h"
#include "text.h"

#include <string.h>

enum {
    HEADER_LINE_MAX = 100,
    OPTIONS = CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL,
};

/* One line, read with one separator. */
struct heading {
    const char *const *names;
    unsigned char separator;
    long positions[COLUMNS_WANTED_MAX];
    long width;
    long found;
    const char *repeated;
};

/* An exact match comes first, because two wanted names may differ only in case. */
static long find_name(const char *const *names, const char *text)
{
    long found = COLUMNS_ABSENT;

    for (long index = 0; names[index]; index++)
        if (!strcmp(names[index], text) || (found < 0 && !strcasecmp(names[index], text)))
            found = index;
    return found;
}

static void note_heading(void *text, size_t length, void *context)
{
    struct heading *heading = context;
    long index = length ? find_name(heading->names, trimmed(text)) : COLUMNS_ABSENT;

    if (index != COLUMNS_ABSENT) {
        if (heading->positions[index] != COLUMNS_ABSENT)
            heading->repeated = heading->names[index];
        heading->positions[index] = heading->width;
        heading->found++;
    }
    heading->width++;
}

static struct heading read_heading(const struct columns *columns, unsigned char separator)
{
    struct heading heading = {columns->names, separator};
    struct csv_parser parser;

    for (size_t index = 0; index < COLUMNS_WANTED_MAX; index++)
        heading.positions[index] = COLUMNS_ABSENT;
    csv_init(&parser, CSV_APPEND_NULL);
    csv_set_delim(&parser, separator);
    csv_parse(&parser, columns->lines->text, columns->lines->length, note_heading, NULL, &heading);
    csv_free(&parser);
    return heading;
}

static struct heading best_heading(const struct columns *columns)
{
    struct heading best = read_heading(columns, ',');

    for (const char *separator = ";\t"; *separator; separator++) {
        struct heading other = read_heading(columns, (unsigned char)*separator);
        if (other.found > best.found || (other.found == best.found && other.width > best.width))
            best = other;
    }
    return best;
}

bool columns_open(struct columns *columns, struct lines *lines, const char *const *names)
{
    struct heading heading = {0};

    *columns = (struct columns){.lines = lines, .names = names};
    while (!heading.found && lines_next(lines) && lines->number <= HEADER_LINE_MAX)
        heading = best_heading(columns);
    if (!heading.found)
        return lines_fault(lines, 1,
                           "no CSV header: none of the first %d lines names a column such as %s, "
                           "between commas, semicolons or tabs",
                           HEADER_LINE_MAX, names[0]);
    if (heading.repeated)
        return lines_fault(lines, lines->number, "two columns are named %s", heading.repeated);
    memcpy(columns->positions, heading.positions, sizeof columns->positions);
    columns->header_width = heading.width;
    columns->separator = heading.separator;
    csv_init(&columns->parser, OPTIONS);
    csv_set_delim(&columns->parser, heading.separator);
    return true;
}

void columns_close(struct columns *columns)
{
    if (columns->separator)
        csv_free(&columns->parser);
    arena_free(&columns->arena);
}

static void note_cell(void *text, size_t length, void *context)
{
    struct columns *columns = context;
    long position = columns->width++;

    if (!length)
        return;
    columns->filled = columns->width;
    for (size_t index = 0; columns->names[index]; index++) {
        if (columns->positions[index] != position)
            continue;
        columns->cells[index] =
            (struct tidegate_text){arena_copy_bytes(&columns->arena, text, length), length};
        if (!columns->cells[index].bytes)
            lines_fault(columns->lines, columns->line, "out of memory");
        if (!text_is_valid(text, length))
            lines_fault(columns->lines, columns->line, "the %s is not UTF-8; save it as UTF-8",
                        columns->names[index]);
    }
}

static void note_row_end(int terminator, void *context)
{
    (void)terminator;
    ((struct columns *)context)->row_ended = true;
}

static bool read_row(struct columns *columns)
{
    struct lines *lines = columns->lines;
    size_t bytes = 0;

    arena_reset(&columns->arena);
    for (size_t index = 0; columns->names[index]; index++)
        columns->cells[index] = (struct tidegate_text){0};
    columns->width = columns->filled = 0;
    columns->row_ended = false;
    while (!columns->row_ended && bytes <= INPUT_LINE_MAX && lines_next(lines)) {
        if (!bytes && lines_is_blank(lines))
            continue;
        columns->line = bytes ? columns->line : lines->number;
        bytes += lines->length;
        if (csv_parse(&columns->parser, lines->text, lines->length, note_cell, note_row_end,
                      columns) != lines->length)
            return lines_fault(lines, columns->line,
                               "a stray quote; put the cell in quotes, and double those inside");
    }
    if (bytes && !columns->row_ended)
        return lines_fault(lines, columns->line, "a quote is not closed within %d bytes",
                           INPUT_LINE_MAX);
    return columns->row_ended && !lines->error->code;
}

static bool repeats_header(const struct columns *columns)
{
    for (size_t index = 0; columns->names[index]; index++) {
        const char *text = columns->cells[index].bytes;

        if (columns->positions[index] != COLUMNS_ABSENT &&
            (!text || strcasecmp(text, columns->names[index]) != 0))
            return false;
    }
    return true;
}

bool columns_next(struct columns *columns)
{
    while (read_row(columns)) {
        if (!columns->filled || repeats_header(columns))
            continue;
        if (columns->width < columns->header_width || columns->filled > columns->header_width)
            return lines_fault(columns->lines, columns->line,
                               "the header has %ld cells, but this row has %ld",
                               columns->header_width, columns->width);
        return true;
    }
    return false;
}
