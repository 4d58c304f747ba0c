/* Whether the columns of a table that are not read show it to hold several series. */
#ifndef CLI_SIMULATE_LABELS_H
#define CLI_SIMULATE_LABELS_H

#include "input/columns.h"

/* What one column has held so far. */
struct label {
    const char *name;  /* NULL if it is not watched */
    bool names_series; /* its name is one such as host or device */
    const char *first;
    const char *second; /* the first value to differ, or NULL */
    bool is_text;
    bool was_first;
    size_t returns; /* to the first value, after another */
    size_t stays;   /* at the first value, from one row to the next */
};

struct labels {
    struct label *columns;
    size_t count;
    struct arena arena;
};

/* Whether a column of this name tells series apart. */
bool is_series_name(const char *name);

/* `is_read` is by position. These return false when memory runs out. */
bool labels_open(struct labels *, const struct row *header, const bool *is_read);
bool labels_add(struct labels *, const struct row *);
/* Accepts a zeroed one. */
void labels_close(struct labels *);

enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_NUMBER, /* a number changes, as any other metric's does */
    EVIDENCE_TEXT,   /* a text changes */
    EVIDENCE_TURNS,  /* texts take turns */
    EVIDENCE_NAME,   /* a column such as host changes */
};

/* The column with the strongest evidence, if that is at least `least`. Otherwise NULL. */
const struct label *labels_suspect(const struct labels *, enum evidence least);

#endif
