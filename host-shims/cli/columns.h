/* Named columns of a CSV file as people save it, a row at a time.
 *
 * The header is the first row that names a wanted column, in any letter case, and it decides
 * between commas, semicolons and tabs. Rows above it, empty rows and its repeats are skipped. */
#ifndef CLI_COLUMNS_H
#define CLI_COLUMNS_H

#include "arena.h"
#include "lines.h"

#include <csv.h>
#include <tidegate/router.h>

enum {
    COLUMNS_WANTED_MAX = 128,
    COLUMNS_ABSENT = -1,
};

struct columns {
    /* By wanted name. A cell is UTF-8 that ends with a NUL, or zeroed if it is empty or absent. */
    struct tidegate_text cells[COLUMNS_WANTED_MAX];
    long positions[COLUMNS_WANTED_MAX]; /* from 0, or COLUMNS_ABSENT */
    size_t line;                        /* where the row starts */
    unsigned char separator;

    struct lines *lines;
    const char *const *names;
    struct csv_parser parser;
    struct arena arena;
    long header_width;
    long width;  /* of the row so far */
    long filled; /* the same, less empty cells at its end */
    bool row_ended;
};

/* `names` ends with NULL. Faults go to `lines`. Close it even if this fails. */
bool columns_open(struct columns *, struct lines *, const char *const *names);

/* Accepts a zeroed one. */
void columns_close(struct columns *);

/* False at the end, or on a fault. The cells last until the next call. */
bool columns_next(struct columns *);

#endif
