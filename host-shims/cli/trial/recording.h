/* Readings over time, from a CSV file or a saved `history` answer. */
#ifndef TRIAL_RECORDING_H
#define TRIAL_RECORDING_H

#include "trial/cells.h"

#include <tidegate/monitor.h>

enum {
    RECORDING_ROWS_MAX = 5000000,
    RECORDING_FIELDS_MAX = 32,
};

/* Start with `fields` and `notation` set. */
struct recording {
    const char *fields[RECORDING_FIELDS_MAX + 1];
    size_t field_count;
    struct notation notation;

    bool has_values[RECORDING_FIELDS_MAX];
    size_t row_count; /* at least 2, oldest first */
    size_t capacity;
    double *rows;
    int direction; /* of the file's times */
};

/* Returns the field's index, and adds it if it is new. */
size_t recording_want(struct recording *, const char *field);

/* "-" is stdin. Free it even if this fails. */
bool recording_read(struct recording *, const char *path, struct tidegate_error *);
void recording_free(struct recording *);

/* Unix milliseconds. */
int64_t recording_time(const struct recording *, size_t row);
struct tidegate_reading recording_value(const struct recording *, size_t row, size_t field);

#endif
