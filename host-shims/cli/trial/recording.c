#include "trial/recording.h"

#include "answer.h"
#include "columns.h"
#include "error.h"
#include "json_tree.h"
#include "small_file.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>
#include <tidegate/host/controls.h>

enum {
    HISTORY_BYTES_MAX = 16 << 20,
    TIME_NAME_COUNT = 5,
};

/* The first that a file has is its time. `now` is in milliseconds, as in a request. */
static const char *const time_names[TIME_NAME_COUNT] = {"time", "timestamp", "datetime", "now",
                                                        "date"};

size_t recording_want(struct recording *recording, const char *field)
{
    for (size_t index = 0; index < recording->field_count; index++)
        if (!strcmp(recording->fields[index], field))
            return index;
    recording->fields[recording->field_count] = field;
    return recording->field_count++;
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

static bool add_row(struct recording *recording, struct lines *lines, size_t line, const char *time,
                    const char *const *cells)
{
    if (!make_room(recording, lines, line))
        return false;
    double *row = stored_row(recording, recording->row_count);
    const char *fault = cell_time(&recording->notation, time, row);
    if (fault)
        return lines_fault(lines, line, "the time \"%.60s\" %s", time ? time : "", fault);
    double step =
        recording->row_count ? *row - *stored_row(recording, recording->row_count - 1) : 0;
    if (step * recording->direction < 0)
        return lines_fault(lines, line,
                           "the time \"%.60s\" is out of order; sort the rows, keep one server's, "
                           "and give local times their offset",
                           time);
    if (step != 0)
        recording->direction = step > 0 ? 1 : -1;
    for (size_t field = 0; field < recording->field_count; field++) {
        fault = cell_number(&recording->notation, cells[field], &row[field + 1]);
        if (fault)
            return lines_fault(lines, line, "the %s \"%.60s\" %s", recording->fields[field],
                               cells[field], fault);
        recording->has_values[field] |= row[field + 1] >= 0;
    }
    recording->row_count++;
    return true;
}

static char *cell_text(const struct columns *columns, size_t index)
{
    const char *text = columns->cells[index].bytes;

    return text ? trimmed((char *)text) : NULL;
}

static void read_rows(struct recording *recording, struct columns *columns)
{
    const char *cells[RECORDING_FIELDS_MAX] = {0};
    size_t time = 0;

    while (time < TIME_NAME_COUNT && columns->positions[time] == COLUMNS_ABSENT)
        time++;
    if (time == TIME_NAME_COUNT) {
        lines_fault(columns->lines, columns->lines->number,
                    "no column is named time, timestamp, datetime, now or date");
        return;
    }
    if (!strcmp(time_names[time], "now") && recording->notation.time_unit == 0)
        recording->notation.time_unit = 1;
    recording->notation.doubts_point = columns->separator == ';';
    while (columns_next(columns)) {
        for (size_t field = 0; field < recording->field_count; field++)
            cells[field] = cell_text(columns, TIME_NAME_COUNT + field);
        if (!add_row(recording, columns->lines, columns->line, cell_text(columns, time), cells))
            return;
    }
}

static void read_csv(struct recording *recording, struct lines *lines)
{
    const char *names[TIME_NAME_COUNT + RECORDING_FIELDS_MAX + 1];
    struct columns columns;

    memcpy(names, time_names, sizeof time_names);
    memcpy(names + TIME_NAME_COUNT, recording->fields, sizeof recording->fields);
    if (columns_open(&columns, lines, names))
        read_rows(recording, &columns);
    columns_close(&columns);
}

static bool is_known_event(const char *event)
{
    for (uint32_t known = 0; known <= TIDEGATE_EVENT_EXPIRE; known++)
        if (!strcmp(tidegate_monitor_event_name(known), event))
            return true;
    return false;
}

static void read_entries(struct recording *recording, struct lines *lines,
                         const struct json *answer)
{
    const struct json *entries = json_member(answer, "entries");
    const char *cells[RECORDING_FIELDS_MAX] = {0};

    if (!entries)
        lines_fault(lines, 1, "this JSON has no entries; save `tidegate history --json`");
    recording->notation = (struct notation){'.', 1};
    EACH_JSON (entry, entries) {
        const char *event = answer_text(entry, "event");

        if (event && !is_known_event(event)) {
            lines_fault(lines, 1, "an entry has the unknown event \"%.60s\"", event);
            return;
        }
        if (event && strcmp(event, "tick") != 0)
            continue;
        for (size_t field = 0; field < recording->field_count; field++) {
            const char *name = recording->fields[field];
            const char *named = answer_text(json_member(entry, "signals"), name);
            cells[field] = named ? named : answer_text(entry, name);
        }
        if (!add_row(recording, lines, 1, answer_text(entry, "now"), cells))
            return;
    }
}

static void read_history(struct recording *recording, struct lines *lines)
{
    const struct json *answer = NULL;
    struct tidegate_error fault;
    struct text_stream stream;
    struct arena arena = {0};
    size_t bytes = 0;

    if (!text_stream_open(&stream)) {
        lines_fault(lines, 1, "out of memory");
        return;
    }
    while (bytes <= HISTORY_BYTES_MAX && lines_next(lines))
        bytes += fwrite(lines->text, 1, lines->length, stream.file);
    char *text = text_stream_finish(&stream);
    if (!text || bytes > HISTORY_BYTES_MAX)
        lines_fault(lines, 1, "a history has at most %d MiB", HISTORY_BYTES_MAX >> 20);
    else if (json_parse(&arena, text, bytes, &answer, &fault))
        lines_fault(lines, 1, "this is not one history answer: %s", fault.message);
    else
        read_entries(recording, lines, answer);
    arena_free(&arena);
    free(text);
}

bool recording_read(struct recording *recording, const char *path, struct tidegate_error *error)
{
    struct lines lines;

    *error = (struct tidegate_error){0};
    if (lines_open(&lines, path, error) && lines_next_filled(&lines)) {
        lines.is_held = true;
        (lines.text[strspn(lines.text, " \t")] == '{' ? read_history : read_csv)(recording, &lines);
    }
    if (!error->code && !recording->direction)
        (void)error_false(error, "%s needs readings at two or more different times", lines.name);
    lines_close(&lines);
    return !error->code;
}

void recording_free(struct recording *recording)
{
    free(recording->rows);
}
