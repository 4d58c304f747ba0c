/* Numbers and times as a spreadsheet or a dashboard exports them. */
#ifndef CLI_SIMULATE_CELLS_H
#define CLI_SIMULATE_CELLS_H

#include <stdbool.h>

struct notation {
    char decimal_mark; /* '.' or ',', or 0 to take either where it is plain */
    double time_unit;  /* the milliseconds in 1 of a numeric time, or 0 until the first shows it */
    bool doubts_point; /* 1.234 may be over a thousand, as where semicolons separate cells */
    char mark_seen;
};

/* Each returns NULL, or what is wrong with the cell. A missing number is NAN. */
const char *cell_number(struct notation *, const char *text, double *value);
const char *cell_time(struct notation *, const char *text, double *milliseconds);

#endif
