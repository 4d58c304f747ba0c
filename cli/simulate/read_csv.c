/* A recording in CSV: which columns and rows make its one series. */
#include "input/small_file.h"
#include "simulate/formats.h"
#include "simulate/labels.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    TIME_NAME_COUNT = 6
};

static_assert(TIME_NAME_COUNT + RECORDING_FIELDS_MAX + 1 < COLUMNS_WANTED_MAX, "each is wanted");

/* The first that a file has is its time. `now` is in milliseconds, as in a request. */
static const char *const time_names[TIME_NAME_COUNT] = {"time", "timestamp", "datetime",
                                                        "now",  "date",      "at"};

struct csv {
    struct recording *recording;
    struct lines *lines;
    struct columns columns;
    struct labels labels;

    /* Positions under the header in force. */
    size_t header_count;
    long time;
    long fields[RECORDING_FIELDS_MAX];
    long filters[RECORDING_FILTERS_MAX];
    long event;
    long monitor;
    const char *absent; /* a column that was asked for, and is not under this header */

    bool has_table;     /* some header had all that was asked for */
    char *kept_monitor; /* whose rows are being read */
    bool has_several_monitors;
};

static long find_time(struct csv *csv)
{
    const char *chosen = csv->recording->time_column;

    if (chosen)
        return columns_find(&csv->columns, chosen);
    for (size_t index = 0; index < TIME_NAME_COUNT; index++) {
        long position = columns_find(&csv->columns, time_names[index]);

        if (position != COLUMNS_ABSENT)
            return position;
    }
    return COLUMNS_ABSENT;
}

static long claim(struct csv *csv, bool *is_read, const char *name, bool is_asked_for)
{
    long position = columns_find(&csv->columns, name);

    if (position == COLUMNS_ABSENT && is_asked_for)
        csv->absent = name;
    if (position == COLUMNS_ABSENT || (is_read[position] && !is_asked_for))
        return COLUMNS_ABSENT;
    is_read[position] = true;
    return position;
}

/* Chosen columns come first, so that none is also read under its own name. */
static void claim_columns(struct csv *csv, bool *is_read)
{
    const struct recording *recording = csv->recording;

    csv->absent = NULL;
    if (recording->time_column)
        claim(csv, is_read, recording->time_column, true);
    for (size_t index = 0; index < recording->filter_count; index++)
        csv->filters[index] = claim(csv, is_read, recording->filters[index].name, true);
    for (size_t field = 0; field < recording->field_count; field++)
        if (recording->columns[field])
            csv->fields[field] = claim(csv, is_read, recording->columns[field], true);
    for (size_t field = 0; field < recording->field_count; field++)
        if (!recording->columns[field])
            csv->fields[field] = claim(csv, is_read, recording->fields[field], false);
    for (size_t index = 0; index < TIME_NAME_COUNT; index++)
        claim(csv, is_read, time_names[index], false);
    csv->monitor = claim(csv, is_read, "monitor", false);
    csv->event = columns_find(&csv->columns, "event");
    csv->time = find_time(csv);
}

/* Returns whether there is now a column for something that is needed. */
static bool take_lone_column(struct csv *csv, bool *is_read)
{
    struct recording *recording = csv->recording;
    const struct row *header = &csv->columns.header;
    bool has_needed = false;
    size_t count = 0;
    size_t lone = 0;

    for (size_t field = 0; field < recording->field_count; field++)
        has_needed |= recording->is_needed[field] && csv->fields[field] != COLUMNS_ABSENT;
    for (size_t position = 0; position < header->width; position++) {
        const char *name = header->cells[position];

        if (!name || is_read[position])
            continue;
        recording_offer(recording, name);
        count += !is_series_name(name);
        lone = is_series_name(name) ? lone : position;
    }
    if (has_needed || csv->absent || count != 1 || !recording->sole_field)
        return has_needed;
    csv->fields[recording_find(recording, recording->sole_field)] = (long)lone;
    is_read[lone] = true;
    snprintf(recording->lone_column, sizeof recording->lone_column, "%s", header->cells[lone]);
    *recording->choices = '\0';
    return true;
}

static bool use_table(struct csv *csv, const bool *is_read)
{
    struct notation *notation = &csv->recording->notation;
    const struct row *header = &csv->columns.header;

    if (csv->time == COLUMNS_ABSENT)
        return lines_fault(csv->lines, header->line,
                           "no column is named time, timestamp, datetime, now, date or at; "
                           "choose one with --column time=NAME");
    if (!strcasecmp(header->cells[csv->time], "now") && notation->time_unit == 0)
        notation->time_unit = 1;
    csv->columns.time_position = csv->time;
    notation->doubts_point = csv->columns.separator == ';';

    /* The labels are watched across a reboot, so that a host or device cannot change unseen. */
    if (csv->has_table && csv->labels.count == header->width)
        return true;
    csv->has_table = true;
    labels_close(&csv->labels);
    return labels_open(&csv->labels, header, is_read) ||
           lines_fault(csv->lines, header->line, "out of memory");
}

static bool read_header(struct csv *csv)
{
    const struct recording *recording = csv->recording;
    const struct row *header = &csv->columns.header;
    bool *is_read = calloc(header->width, sizeof *is_read);

    if (!is_read)
        return lines_fault(csv->lines, header->line, "out of memory");
    csv->header_count = csv->columns.header_count;
    claim_columns(csv, is_read);
    if (!take_lone_column(csv, is_read) && !csv->absent) {
        size_t field = 0;

        while (!recording->is_needed[field])
            field++;
        csv->absent = recording->fields[field];
    }
    bool is_ok = csv->absent || use_table(csv, is_read);
    free(is_read);
    return is_ok;
}

static char *cell_text(const struct row *row, long position)
{
    const char *text = row_cell(row, position);

    return text ? trimmed((char *)text) : NULL;
}

static bool passes_filters(const struct csv *csv, const struct row *row)
{
    for (size_t index = 0; index < csv->recording->filter_count; index++)
        if (!filter_accepts(&csv->recording->filters[index], cell_text(row, csv->filters[index])))
            return false;
    return true;
}

/* The first monitor's rows are kept until those of the chosen monitor turn up. */
static bool is_kept_monitor(struct csv *csv, const struct row *row)
{
    const char *name = cell_text(row, csv->monitor);

    if (!name || (csv->kept_monitor && !strcmp(name, csv->kept_monitor)))
        return true;
    csv->has_several_monitors = csv->kept_monitor != NULL;
    if (csv->kept_monitor && strcmp(name, csv->recording->monitor) != 0)
        return false;
    if (csv->kept_monitor) {
        csv->recording->other_rows += csv->recording->row_count;
        recording_clear(csv->recording);
    }
    free(csv->kept_monitor);
    csv->kept_monitor = strdup(name);
    return csv->kept_monitor || lines_fault(csv->lines, row->line, "out of memory");
}

/* Another program's event column may use the same words, but then the row has readings too. */
static bool is_operators_row(const struct csv *csv, const struct row *row)
{
    const char *event = cell_text(row, csv->event);

    for (size_t field = 0; event && field < csv->recording->field_count; field++)
        if (csv->recording->is_needed[field] && row_cell(row, csv->fields[field]))
            return false;
    return event && is_operator_event(event);
}

static bool refuse_series(struct csv *csv, size_t line, const char *sign, const struct label *label)
{
    return lines_fault(
        csv->lines, line,
        "%s, and %.60s is both \"%.100s\" and \"%.100s\"; choose one series, as with "
        "--where '%.60s=%.100s'",
        sign, label->name, label->first, label->second, label->name, label->first);
}

static bool refuse_repeated_time(struct csv *csv, const struct row *row)
{
    const struct label *label = labels_suspect(&csv->labels, EVIDENCE_NUMBER);

    if (label)
        return refuse_series(csv, row->line, "two rows have one time", label);
    return lines_fault(csv->lines, row->line,
                       "two rows have the time \"%.60s\"; keep one series and each row once, and "
                       "give times enough digits",
                       cell_text(row, csv->time));
}

static bool add_row(struct csv *csv, const struct row *row)
{
    struct recording *recording = csv->recording;
    const char *cells[RECORDING_FIELDS_MAX] = {0};

    if (!labels_add(&csv->labels, row))
        return lines_fault(csv->lines, row->line, "out of memory");
    const struct label *label = labels_suspect(&csv->labels, EVIDENCE_NAME);
    if (label)
        return refuse_series(csv, row->line, "this holds several series", label);
    for (size_t field = 0; field < recording->field_count; field++)
        cells[field] = cell_text(row, csv->fields[field]);
    if (!recording_add_text(recording, csv->lines, row->line, cell_text(row, csv->time), cells))
        return false;
    size_t newest = recording->direction < 0 ? 1 : recording->row_count - 1;
    if (newest && recording_time(recording, newest) == recording_time(recording, newest - 1))
        return refuse_repeated_time(csv, row);
    return true;
}

static void read_rows(struct csv *csv)
{
    for (const struct row *row = NULL; (row = columns_next(&csv->columns));) {
        if (csv->header_count != csv->columns.header_count && !read_header(csv))
            return;
        if (!csv->absent && !passes_filters(csv, row))
            continue;
        if (csv->absent || !is_kept_monitor(csv, row))
            csv->recording->other_rows++;
        else if (!is_operators_row(csv, row) && !add_row(csv, row))
            return;
    }
}

static void check_whole(struct csv *csv)
{
    struct recording *recording = csv->recording;
    const struct label *label = labels_suspect(&csv->labels, EVIDENCE_TURNS);
    size_t line = csv->columns.header.line;

    if (!csv->has_table)
        lines_fault(csv->lines, line, "there are no readings in a column named %.200s%s%s",
                    csv->absent, *recording->choices ? "; --column can choose from " : "",
                    recording->choices);
    else if (csv->has_several_monitors && strcmp(csv->kept_monitor, recording->monitor) != 0)
        lines_fault(csv->lines, line,
                    "this holds several monitors%s%s; choose one, as with --where 'monitor=%.100s'",
                    *recording->monitor ? ", and none is " : "", recording->monitor,
                    csv->kept_monitor);
    else if (label)
        refuse_series(csv, line, "rows of several series take turns", label);
    else if ((label = labels_suspect(&csv->labels, EVIDENCE_TEXT)))
        snprintf(recording->doubt, sizeof recording->doubt,
                 "The column %.40s has both \"%.40s\" and \"%.40s\". If it tells series apart, "
                 "choose one with --where.",
                 label->name, label->first, label->second);
    recording->skipped_rows = csv->columns.skipped;
}

void read_csv(struct recording *recording, struct lines *lines)
{
    const char *names[COLUMNS_WANTED_MAX] = {0};
    struct csv csv = {recording, lines};
    size_t count = TIME_NAME_COUNT;

    memcpy(names, time_names, sizeof time_names);
    for (size_t field = 0; field < recording->field_count; field++)
        names[count++] = recording_column(recording, field);
    names[count] = recording->time_column;
    if (columns_open(&csv.columns, lines, names) && read_header(&csv)) {
        read_rows(&csv);
        check_whole(&csv);
    }
    columns_close(&csv.columns);
    labels_close(&csv.labels);
    free(csv.kept_monitor);
}
