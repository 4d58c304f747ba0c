#include "input/columns.h"

#include "input/small_file.h"
#include "util/text.h"

#include <stdlib.h>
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

    for (const char *separator = ";\t|"; *separator; separator++) {
        struct heading other = read_heading(columns, (unsigned char)*separator);
        if (other.found > best.found || (other.found == best.found && other.width > best.width))
            best = other;
    }
    return best;
}

static void note_cell(void *text, size_t length, void *context)
{
    struct columns *columns = context;
    struct row *row = columns->reading;

    if (row->width == row->capacity) {
        const char **cells = reallocarray(row->cells, 2 * row->capacity + 16, sizeof *cells);

        if (!cells) {
            lines_fault(columns->lines, row->line, "out of memory");
            return;
        }
        row->cells = cells;
        row->capacity = 2 * row->capacity + 16;
    }
    char *cell = length ? arena_copy_bytes(&row->arena, text, length) : NULL;
    if (length && !cell)
        lines_fault(columns->lines, row->line, "out of memory");
    if (cell && row == &columns->header)
        cell = *trimmed(cell) ? trimmed(cell) : NULL;
    row->cells[row->width++] = cell;
    row->filled = cell ? row->width : row->filled;
}

static void note_row_end(int terminator, void *context)
{
    (void)terminator;
    ((struct columns *)context)->row_ended = true;
}

/* It starts with the line in hand. */
static bool read_row(struct columns *columns, struct row *row)
{
    struct lines *lines = columns->lines;
    size_t bytes = 0;

    arena_reset(&row->arena);
    row->width = row->filled = 0;
    row->line = lines->number;
    columns->reading = row;
    columns->row_ended = false;
    do {
        bytes += lines->length;
        if (csv_parse(&columns->parser, lines->text, lines->length, note_cell, note_row_end,
                      columns) != lines->length)
            return lines_fault(lines, row->line,
                               "a stray quote; put the cell in quotes, and double those inside");
    } while (!columns->row_ended && bytes <= INPUT_LINE_MAX && lines_next(lines));
    if (!columns->row_ended)
        return lines_fault(lines, row->line, "a quote is not closed within %d bytes",
                           INPUT_LINE_MAX);
    return !lines->error->code;
}

static bool read_header(struct columns *columns, const struct heading *heading)
{
    if (heading->repeated)
        return lines_fault(columns->lines, columns->lines->number, "two columns are named %s",
                           heading->repeated);
    memcpy(columns->positions, heading->positions, sizeof columns->positions);
    columns->separator = heading->separator;
    columns->header_count++;
    columns->is_under_header = true;
    columns->is_sadf = is_sadf_header(columns->lines->text);
    csv_set_delim(&columns->parser, heading->separator);

    /* psql quotes nothing between its bars. No line holds a NUL, so that turns quotes off. */
    if (heading->separator == '|' && !strchr(columns->lines->text, '"'))
        csv_set_quote(&columns->parser, '\0');

    /* A series' name, such as up{job="db"}, often comes with bare quotes. */
    csv_set_opts(&columns->parser, CSV_APPEND_NULL);
    if (!read_row(columns, &columns->header))
        return false;
    csv_set_opts(&columns->parser, OPTIONS);
    if (columns->is_sadf && columns->header.cells[0])
        columns->header.cells[0] += strspn(columns->header.cells[0], "# ");
    return true;
}

bool columns_open(struct columns *columns, struct lines *lines, const char *const *names)
{
    struct heading heading = {0};

    *columns = (struct columns){.lines = lines, .names = names, .time_position = COLUMNS_ABSENT};
    csv_init(&columns->parser, OPTIONS);
    while (!heading.found && lines_next(lines) && lines->number <= HEADER_LINE_MAX)
        heading = best_heading(columns);
    if (!heading.found)
        return lines_fault(lines, 1,
                           "no CSV header: none of the first %d lines names a column such as %s, "
                           "between commas, semicolons, tabs or bars",
                           HEADER_LINE_MAX, names[0]);
    return read_header(columns, &heading);
}

static void free_row(struct row *row)
{
    free(row->cells);
    arena_free(&row->arena);
}

void columns_close(struct columns *columns)
{
    if (columns->lines)
        csv_free(&columns->parser);
    free_row(&columns->header);
    for (size_t index = 0; index < COLUMNS_ROWS_AHEAD; index++)
        free_row(&columns->ahead[index]);
}

long columns_find(const struct columns *columns, const char *name)
{
    long found = COLUMNS_ABSENT;

    for (size_t position = 0; position < columns->header.width; position++) {
        const char *text = columns->header.cells[position];

        if (text && (!strcmp(text, name) || (found < 0 && !strcasecmp(text, name))))
            found = (long)position;
    }
    return found;
}

static bool repeats_header(const struct columns *columns, const struct row *row)
{
    for (size_t index = 0; columns->names[index]; index++) {
        long position = columns->positions[index];

        if (position != COLUMNS_ABSENT &&
            ((size_t)position >= row->width || !row->cells[position] ||
             strcasecmp(row->cells[position], columns->names[index]) != 0))
            return false;
    }
    return true;
}

static struct row *row_ahead(struct columns *columns, size_t index)
{
    return &columns->ahead[(columns->first_ahead + index) % COLUMNS_ROWS_AHEAD];
}

static void skip(struct columns *columns, const struct row *row)
{
    if (!columns->skipped++ || row->line < columns->first_skipped_line)
        columns->first_skipped_line = row->line;
}

/* Rows that are still in the ring when a table ends were its totals. */
static void end_table(struct columns *columns)
{
    for (; columns->ahead_count; columns->ahead_count--)
        skip(columns, row_ahead(columns, columns->ahead_count - 1));
    columns->is_under_header = true;
    columns->above = (struct column_sums){0};
}

/* Returns whether the line in hand was no row. */
static bool skip_non_data_line(struct columns *columns)
{
    const char *line = columns->lines->text;

    if (columns->is_sadf && is_sadf_header(line)) {
        struct heading heading = best_heading(columns);

        end_table(columns);
        read_header(columns, &heading);
        return true;
    }
    return is_row_count(line) || (columns->is_under_header && is_ruler(line)) ||
           (columns->is_sadf && is_sadf_event(line));
}

static bool has_time(const struct columns *columns, const struct row *row)
{
    const char *time =
        columns->time_position < (long)row->width ? row_cell(row, columns->time_position) : NULL;

    return time && is_digit(*time);
}

static enum summary summary_in_table(const struct columns *columns, const struct row *row)
{
    /* A row is no data if it is short or lacks the table's time, and hardly if it follows totals.
     */
    bool may_be_data = columns->time_position == COLUMNS_ABSENT &&
                       row->width >= columns->header.width && !columns->ahead_count;

    if (has_time(columns, row))
        return SUMMARY_NONE;
    return summary_of_row(row->cells, row->width, may_be_data ? &columns->above : NULL);
}

/* Reads one more row into the ring. A row labelled like a total is data if ordinary rows follow it,
 * and a total if the table ends there, so it waits in the ring until one of those happens or the
 * ring is full. Returns whether the rows in the ring are now known to be data. */
static bool read_ahead(struct columns *columns)
{
    struct row *row = row_ahead(columns, columns->ahead_count);

    if (skip_non_data_line(columns) || !read_row(columns, row) || !row->filled)
        return false;
    if (repeats_header(columns, row)) {
        end_table(columns);
        return false;
    }
    enum summary summary = summary_in_table(columns, row);
    bool is_units = columns->is_under_header && is_units_row(row->cells, row->width);
    columns->is_under_header = false;
    if (is_units || summary == SUMMARY_ANYWHERE) {
        skip(columns, row);
        return false;
    }
    return ++columns->ahead_count == COLUMNS_ROWS_AHEAD || summary == SUMMARY_NONE;
}

const struct row *columns_next(struct columns *columns)
{
    for (bool has_data = columns->ahead_count; !has_data; has_data = read_ahead(columns)) {
        if (!lines_next_filled(columns->lines)) {
            end_table(columns);
            return NULL;
        }
    }
    const struct row *row = row_ahead(columns, 0);
    columns->first_ahead++;
    columns->ahead_count--;
    if (columns->time_position == COLUMNS_ABSENT)
        column_sums_add(&columns->above, row->cells, row->width);
    if (row->width >= columns->header.width && row->filled <= columns->header.width)
        return row;
    lines_fault(columns->lines, row->line, "the header has %zu cells, but this row has %zu",
                columns->header.width, row->width);
    return NULL;
}
