/* Readings over time, from a CSV file, a saved `history` answer or a Prometheus range. */
#ifndef CLI_SIMULATE_RECORDING_H
#define CLI_SIMULATE_RECORDING_H

#include "input/lines.h"
#include "simulate/cells.h"

#include <tidegate/monitor.h>

enum {
    RECORDING_ROWS_MAX = 5000000,
    RECORDING_FIELDS_MAX = 32,
    RECORDING_FILTERS_MAX = 32,
    RECORDING_NAME_MAX = 100,
};

/* The fields that recording_want_readings adds. */
enum reading_field {
    FIELD_SIGNAL,
    FIELD_OVERRIDE,
    FIELD_USED,
    FIELD_DEMAND,
    FIELD_REMAINING,
    FIELD_QUOTA_USE,
    FIELD_LIMIT,
    READING_FIELD_COUNT,
};

struct json;

/* Keeps the rows, or the series, in which this column or label has this value. */
struct filter {
    char name[RECORDING_NAME_MAX + 1];
    const char *value; /* NULL for any: the column does not tell series apart */
};

/* Start with the first group set. */
struct recording {
    const char *fields[RECORDING_FIELDS_MAX + 1];
    size_t field_count;
    bool is_needed[RECORDING_FIELDS_MAX]; /* the signals, or a trace's load */
    const char *sole_field; /* the one that a lone column of any name stands for, or NULL */
    const char *time_column;
    const char *columns[RECORDING_FIELDS_MAX]; /* by field: its column if one is chosen, or NULL */
    struct filter filters[RECORDING_FILTERS_MAX];
    size_t filter_count;
    const char *monitor; /* whose rows to keep, of a table that has several monitors' */
    struct notation notation;
    /* Takes a saved history by the minute, which has no rows. Without it, one is refused. */
    void (*take_minutes)(void *context, const struct json *answer);
    void *context;

    bool is_by_minute;
    char lone_column[RECORDING_NAME_MAX + 1]; /* its name, if it stood for `sole_field` */
    char choices[600];                        /* the columns that could be chosen, for a message */
    char doubt[256];                          /* a sign that it may hold several series */
    size_t skipped_rows;                      /* of units or totals */
    size_t other_rows; /* of another monitor, or under a header that lacks a column */
    bool has_values[RECORDING_FIELDS_MAX];
    size_t row_count; /* at least 2, oldest first */
    size_t capacity;
    double *rows;
    int direction; /* of the file's times */
};

/* Returns the field's index, and adds it if it is new. */
size_t recording_want(struct recording *, const char *field);

/* Wants a tick's readings and its limit. Call it before any other field is wanted. */
void recording_want_readings(struct recording *);

/* Returns the field's index, or `field_count`. */
size_t recording_find(const struct recording *, const char *field);

/* The name of the column that the field is read from, unless a lone column stands for it. */
const char *recording_column(const struct recording *, size_t field);

/* Adds a name to `choices`. */
void recording_offer(struct recording *, const char *name);

/* `cells` is by field, with NULL for a missing one. A fault goes to `lines`, at this line. */
bool recording_add(struct recording *, struct lines *, size_t line, double time,
                   const char *const *cells);
/* The same, with the time still to be read. */
bool recording_add_text(struct recording *, struct lines *, size_t line, const char *time,
                        const char *const *cells);

/* Drops its rows. */
void recording_clear(struct recording *);
void recording_free(struct recording *);

/* Unix milliseconds. */
int64_t recording_time(const struct recording *, size_t row);
struct tidegate_reading recording_value(const struct recording *, size_t row, size_t field);

/* Whether this is the name of an event in a history, other than a tick. */
bool is_operator_event(const char *event);

/* `value` is NULL where the row or series has none. */
bool filter_accepts(const struct filter *, const char *value);

#endif
