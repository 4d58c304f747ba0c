/* Aligned columns for people. A cell is made printable, so text from outside stays on its line. */
#ifndef CLI_OUTPUT_TABLE_H
#define CLI_OUTPUT_TABLE_H

#include "util/arena.h"

#include <tidegate/base.h>

enum {
    TABLE_COLUMNS_MAX = 8
};

/* Start with only `headings` set. */
struct table {
    const char *headings[TABLE_COLUMNS_MAX + 1];
    struct arena arena;
    struct table_cell *first;
    struct table_cell *last;
};

/* Cells fill rows from left to right. NULL is shown as a dash. */
void table_add(struct table *, const char *text);
/* The same for a JSON number's text, rounded. */
void table_add_number(struct table *, const char *text);

/* Prints nothing if there are no cells, and frees them. */
void table_print(struct table *);
/* The same, after an empty line. */
void table_print_apart(struct table *);

/* One printable line on stdout. */
void print_line(const char *format, ...) TIDEGATE_PRINTF(1, 2);

#endif
