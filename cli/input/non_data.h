/* The lines and rows that programs and people put around a table's data. */
#ifndef CLI_INPUT_NON_DATA_H
#define CLI_INPUT_NON_DATA_H

#include <stdbool.h>
#include <stddef.h>

/* These take a whole line, with its LF. */

/* The dashes under a header, as psql draws them. */
bool is_ruler(const char *line);
/* psql's "(12 rows)". */
bool is_row_count(const char *line);
/* `sadf -d` starts a table with this for each activity, and again after each reboot. */
bool is_sadf_header(const char *line);
/* Its mark of a reboot, or a comment. */
bool is_sadf_event(const char *line);

/* These take a row's cells, of which an empty one is NULL. */

bool is_units_row(const char *const *cells, size_t count);

enum summary {
    SUMMARY_NONE,
    SUMMARY_IF_LAST, /* labelled with a word, such as "sum", that data can hold too */
    SUMMARY_ANYWHERE,
};

enum {
    SUMMED_COLUMNS_MAX = 128
};

/* The rows of a table so far. */
struct column_sums {
    size_t rows;
    double sums[SUMMED_COLUMNS_MAX];
};

void column_sums_add(struct column_sums *, const char *const *cells, size_t count);

/* A row of totals has a label, and otherwise only figures. A bare word in lower case is as likely a
 * value, so given `above`, such a row must have a figure that is the count, sum or mean above it.
 */
enum summary summary_of_row(const char *const *cells, size_t count,
                            const struct column_sums *above);

#endif
