#include "simulate/recording.h"

#include <stdlib.h>
#include <string.h>
#include <tidegate/host/controls.h>

size_t recording_find(const struct recording *recording, const char *field)
{
    size_t index = 0;

    while (index < recording->field_count && strcmp(recording->fields[index], field) != 0)
        index++;
    return index;
}

size_t recording_want(struct recording *recording, const char *field)
{
    size_t index = recording_find(recording, field);

    if (index == recording->field_count)
        recording->fields[recording->field_count++] = field;
    return index;
}

void recording_want_readings(struct recording *recording)
{
    static const char *const names[READING_FIELD_COUNT] = {
        "signal", "override", "used", "demand", "remaining", "quota_use", "limit"};

    for (size_t field = 0; field < READING_FIELD_COUNT; field++)
        recording_want(recording, names[field]);
}

const char *recording_column(const struct recording *recording, size_t field)
{
    return recording->columns[field] ? recording->columns[field] : recording->fields[field];
}

void recording_offer(struct recording *recording, const char *name)
{
    char *choices = recording->choices;
    size_t used = strlen(choices);
    size_t room = sizeof recording->choices - used;
    char quoted[sizeof recording->choices];

    snprintf(quoted, sizeof quoted, "\"%s\"", name);
    if (strstr(choices, quoted))
        return;
    if ((size_t)snprintf(choices + used, room, "%s%s", used ? ", " : "", quoted) >= room)
        memcpy(choices + sizeof recording->choices - sizeof "...", "...", sizeof "...");
}

/* A row is its time, and then its fields. */
static double *stored_row(const struct recording *recording, size_t index)
{
    return recording->rows + index * (recording->field_count + 1);
}

static const double *row_at(const struct recording *recording, size_t row)
{
    return stored_row(recording, recording->direction < 0 ? recording->row_count - 1 - row : row);
}

int64_t recording_time(const struct recording *recording, size_t row)
{
    return (int64_t)*row_at(recording, row);
}

struct tidegate_reading recording_value(const struct recording *recording, size_t row, size_t field)
{
    double value = row_at(recording, row)[field + 1];

    return (struct tidegate_reading){value >= 0, value >= 0 ? value : 0};
}

static bool make_room(struct recording *recording, struct lines *lines, size_t line)
{
    if (recording->row_count == RECORDING_ROWS_MAX)
        return lines_fault(lines, line, "a recording has at most %d rows", RECORDING_ROWS_MAX);
    if (recording->row_count < recording->capacity)
        return true;
    recording->capacity = 2 * recording->capacity + 1024;
    double *rows = reallocarray(recording->rows, recording->capacity,
                                (recording->field_count + 1) * sizeof *rows);
    if (!rows)
        return lines_fault(lines, line, "out of memory");
    recording->rows = rows;
    return true;
}

bool recording_add(struct recording *recording, struct lines *lines, size_t line, double time,
                   const char *const *cells)
{
    if (!make_room(recording, lines, line))
        return false;
    double *row = stored_row(recording, recording->row_count);
    double step =
        recording->row_count ? time - *stored_row(recording, recording->row_count - 1) : 0;

    *row = time;
    if (step != 0)
        recording->direction = step > 0 ? 1 : -1;
    for (size_t field = 0; field < recording->field_count; field++) {
        const char *fault = cell_number(&recording->notation, cells[field], &row[field + 1]);
        if (fault)
            return lines_fault(lines, line, "the %s \"%.60s\" %s", recording->fields[field],
                               cells[field], fault);
        recording->has_values[field] |= row[field + 1] >= 0;
    }
    recording->row_count++;
    return true;
}

bool recording_add_text(struct recording *recording, struct lines *lines, size_t line,
                        const char *time, const char *const *cells)
{
    double moment = 0;
    const char *fault = cell_time(&recording->notation, time, &moment);

    if (fault)
        return lines_fault(lines, line, "the time \"%.60s\" %s", time ? time : "", fault);
    if (recording->direction &&
        (moment - *stored_row(recording, recording->row_count - 1)) * recording->direction < 0)
        return lines_fault(lines, line,
                           "the time \"%.60s\" is out of order; sort the rows, keep one server's, "
                           "and give local times their offset",
                           time);
    return recording_add(recording, lines, line, moment, cells);
}

void recording_clear(struct recording *recording)
{
    memset(recording->has_values, 0, sizeof recording->has_values);
    recording->row_count = 0;
    recording->direction = 0;
}

void recording_free(struct recording *recording)
{
    free(recording->rows);
}

bool is_operator_event(const char *event)
{
    for (uint32_t known = 0; known <= TIDEGATE_EVENT_EXPIRE; known++)
        if (!strcmp(tidegate_monitor_event_name(known), event))
            return known != TIDEGATE_EVENT_TICK;
    return false;
}

bool filter_accepts(const struct filter *filter, const char *value)
{
    return !filter->value || !strcmp(filter->value, value ? value : "");
}
