/* A CSV file as people and programs save it, a row at a time.
 *
 * The header is the first line that names a wanted column, in any letter case, and it decides
 * between commas, semicolons, tabs and bars. Lines above it, its repeats, empty rows and the
 * lines around the data (see non_data.h) are skipped. */
#ifndef CLI_INPUT_COLUMNS_H
#define CLI_INPUT_COLUMNS_H

#include "input/lines.h"
#include "input/non_data.h"
#include "util/arena.h"

#include <csv.h>

enum {
    COLUMNS_WANTED_MAX = 128,
    COLUMNS_ABSENT = -1,
    COLUMNS_ROWS_AHEAD = 4,
};

struct row {
    const char **cells; /* NULL where empty; their encoding is not checked */
    size_t width;
    size_t line; /* where it starts */

    size_t capacity;
    size_t filled; /* the width, less empty cells at the end */
    struct arena arena;
};

struct columns {
    struct row header;
    long positions[COLUMNS_WANTED_MAX]; /* by wanted name: from 0, or COLUMNS_ABSENT */
    size_t header_count;                /* `sadf -d` goes on under new headers */
    unsigned char separator;
    size_t skipped; /* rows of units or totals */
    size_t first_skipped_line;
    long time_position; /* set it, and a row with a time there is never taken for totals */

    struct lines *lines;
    const char *const *names;
    struct csv_parser parser;
    bool is_sadf;
    bool is_under_header;
    bool row_ended;
    struct row *reading;
    /* A ring of rows not yet given out. A row labelled "total" waits here until data follows it. */
    struct row ahead[COLUMNS_ROWS_AHEAD];
    size_t first_ahead;
    size_t ahead_count;
    struct column_sums above; /* of the rows given out, in a table with no time */
};

/* `names` ends with NULL. Faults go to `lines`. Close it even if this fails. */
bool columns_open(struct columns *, struct lines *, const char *const *names);

/* Accepts a zeroed one. */
void columns_close(struct columns *);

/* The position of any column, by its exact name or else in any letter case, or COLUMNS_ABSENT. */
long columns_find(const struct columns *, const char *name);

/* NULL at the end, or on a fault. It is at least as wide as the header, and lasts until the next
 * call. */
const struct row *columns_next(struct columns *);

/* NULL if the cell is empty or its column absent. */
static inline const char *row_cell(const struct row *row, long position)
{
    return position == COLUMNS_ABSENT ? NULL : row->cells[position];
}

#endif
