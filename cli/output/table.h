/* Aligned columns for people. A cell is made printable, so text from outside stays on its line. */
#ifndef CLI_OUTPUT_TABLE_H
#define CLI_OUTPUT_TABLE_H

#include <tidegate/base.h>

enum {
    TABLE_COLUMNS_MAX = 8
};

/* Start with only `headings` set. */
struct table {
    const char *headings[TABLE_COLUMNS_MAX + 1];
    struct libscols_table *rows; /* NULL while there are no cells */
    struct libscols_line *last_row;
    size_t cell_count;
};

/* Cells fill rows from left to right. NULL is shown as a dash. */
void table_add(struct table *, const char *text);
/* The same for a JSON number's text, rounded. */
void table_add_number(struct table *, const char *text);

/* Prints nothing if there are no cells, and frees them. */
void table_print(struct table *);
/* The same, after an empty line. */
void table_print_apart(struct table *);
/* For one that may not have been printed. */
void table_free(struct table *);

/* One printable line on stdout. */
void print_line(const char *format, ...) TIDEGATE_PRINTF(1, 2);

#endif
