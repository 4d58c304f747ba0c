/* A range from Prometheus. Each reading is one series, and the metric's name is its column's. */
#include "input/answer.h"
#include "simulate/formats.h"

#include <math.h>
#include <string.h>

struct range {
    struct recording *recording;
    struct lines *lines;
    const struct json *series_list;
    const struct json *series[RECORDING_FIELDS_MAX]; /* by field, or NULL */
};

/* A place in each series at once. */
struct cursor {
    const struct json *samples[RECORDING_FIELDS_MAX];
    double time;
    const char *cells[RECORDING_FIELDS_MAX];
};

static const char *label_of(const struct json *series, const char *label)
{
    return answer_text(json_member(series, "metric"), label);
}

static bool is_kept(const struct recording *recording, const struct json *series)
{
    for (size_t index = 0; index < recording->filter_count; index++)
        if (!filter_accepts(&recording->filters[index],
                            label_of(series, recording->filters[index].name)))
            return false;
    return true;
}

/* A choice is a metric's name, or LABEL=VALUE. */
static bool fits(const struct json *series, const char *choice)
{
    EACH_JSON (label, json_member(series, "metric")) {
        if (!label->key || !label->text)
            continue;
        size_t length = strlen(label->key);
        if (!strcmp(label->key, "__name__") && !strcmp(label->text, choice))
            return true;
        if (!strncmp(choice, label->key, length) && choice[length] == '=' &&
            !strcmp(choice + length + 1, label->text))
            return true;
    }
    return false;
}

/* A label of `series` that `compared` lacks or has with another value. */
static const struct json *own_label(const struct json *series, const struct json *compared)
{
    EACH_JSON (label, json_member(series, "metric")) {
        const char *other = label->key ? label_of(compared, label->key) : NULL;

        if (label->key && label->text && (!other || strcmp(other, label->text) != 0))
            return label;
    }
    return NULL;
}

static bool refuse_both(struct range *range, const struct json *first, const struct json *second)
{
    const struct json *label = own_label(first, second);

    label = label ? label : own_label(second, first);
    if (!label)
        return lines_fault(range->lines, 1, "two series have the same labels");
    return lines_fault(range->lines, 1,
                       "this holds several series, which differ in %.60s; choose one, as with "
                       "--where '%.60s=%.200s', or take max() in the query",
                       label->key, label->key, label->text);
}

static bool is_taken(const struct range *range, const struct json *series)
{
    for (size_t field = 0; field < RECORDING_FIELDS_MAX; field++)
        if (range->series[field] == series)
            return true;
    return false;
}

/* With no choice, any series will do that no other reading has taken. */
static bool find_series(struct range *range, size_t field, const char *choice)
{
    EACH_JSON (series, range->series_list) {
        if (!is_kept(range->recording, series) ||
            (choice ? !fits(series, choice) : is_taken(range, series)))
            continue;
        if (range->series[field])
            return refuse_both(range, range->series[field], series);
        range->series[field] = series;
    }
    return true;
}

static bool choose_series(struct range *range)
{
    struct recording *recording = range->recording;
    bool has_needed = false;

    for (size_t field = 0; field < recording->field_count; field++) {
        if (!find_series(range, field, recording_column(recording, field)))
            return false;
        has_needed |= recording->is_needed[field] && range->series[field];
        if (recording->columns[field] && !range->series[field])
            return lines_fault(range->lines, 1, "no series has the name or label %.200s",
                               recording->columns[field]);
    }
    if (has_needed)
        return true;
    if (!recording->sole_field)
        return lines_fault(range->lines, 1,
                           "the monitor has several signals; choose a series for each, with "
                           "--column SIGNAL=METRIC or --column SIGNAL=LABEL=VALUE");
    size_t sole = recording_find(recording, recording->sole_field);
    return find_series(range, sole, NULL) &&
           (range->series[sole] ||
            lines_fault(range->lines, 1, "no series matches for the %s; check --where and --column",
                        recording->sole_field));
}

/* In milliseconds, or NAN if this is no sample. */
static double sample_time(const struct json *sample)
{
    struct notation seconds = {'.', 1000};
    const struct json *time = sample->first;
    double milliseconds = 0;

    if (sample->type != JSON_ARRAY || sample->count != 2 || !time->next->text ||
        cell_time(&seconds, time->text, &milliseconds))
        return NAN;
    return milliseconds;
}

static bool check_samples(struct range *range, const struct json *series)
{
    const struct json *values = json_member(series, "values");
    double before = -1;

    if (json_member(series, "histograms"))
        return lines_fault(range->lines, 1, "this is a histogram; take histogram_quantile() of it");
    if (!values)
        return lines_fault(range->lines, 1, "a series has no values; ask for a range");
    EACH_JSON (sample, values) {
        double time = sample_time(sample);

        if (!(time > before))
            return lines_fault(range->lines, 1,
                               "each sample must be [seconds, \"value\"], and later than the last");
        before = time;
    }
    return true;
}

static struct cursor cursor_at_start(const struct range *range)
{
    struct cursor cursor = {0};

    for (size_t field = 0; field < RECORDING_FIELDS_MAX; field++)
        if (range->series[field])
            cursor.samples[field] = json_member(range->series[field], "values")->first;
    return cursor;
}

/* Moves to the next time at which any series has a sample. */
static bool cursor_next(struct cursor *cursor)
{
    double times[RECORDING_FIELDS_MAX];

    cursor->time = INFINITY;
    for (size_t field = 0; field < RECORDING_FIELDS_MAX; field++) {
        times[field] = cursor->samples[field] ? sample_time(cursor->samples[field]) : NAN;
        cursor->time = times[field] < cursor->time ? times[field] : cursor->time;
    }
    for (size_t field = 0; field < RECORDING_FIELDS_MAX; field++) {
        const struct json *sample = times[field] == cursor->time ? cursor->samples[field] : NULL;

        cursor->cells[field] = sample ? sample->first->next->text : NULL;
        if (sample)
            cursor->samples[field] = sample->next;
    }
    return isfinite(cursor->time);
}

/* The query's step, which the reply leaves out. It is 0 for raw samples, which keep to none. */
static int64_t find_step(const struct range *range)
{
    struct cursor cursor = cursor_at_start(range);
    int64_t least = INT64_MAX;
    int64_t divisor = 0;

    for (int64_t before = -1; cursor_next(&cursor); before = (int64_t)cursor.time) {
        int64_t gap = before < 0 ? 0 : (int64_t)cursor.time - before;

        least = gap && gap < least ? gap : least;
        while (gap) {
            int64_t rest = divisor % gap;

            divisor = gap;
            gap = rest;
        }
    }
    return divisor == least || divisor % 1000 == 0 ? divisor : 0;
}

/* Prometheus leaves out a step that has no sample. A host would have ticked with no reading. */
static void add_rows(struct range *range)
{
    static const char *const none[RECORDING_FIELDS_MAX];
    struct cursor cursor = cursor_at_start(range);
    int64_t step = find_step(range);

    for (int64_t due = INT64_MAX; cursor_next(&cursor); due = (int64_t)cursor.time + step) {
        for (; step && due < (int64_t)cursor.time; due += step)
            if (!recording_add(range->recording, range->lines, 1, (double)due, none))
                return;
        if (!recording_add(range->recording, range->lines, 1, cursor.time, cursor.cells))
            return;
    }
}

void read_prometheus(struct recording *recording, struct lines *lines,
                     const struct json *series_list)
{
    struct range range = {recording, lines, series_list};

    if (!series_list || !series_list->first) {
        lines_fault(lines, 1, "the query matched no series");
        return;
    }
    if (!choose_series(&range))
        return;
    for (size_t field = 0; field < recording->field_count; field++)
        if (range.series[field] && !check_samples(&range, range.series[field]))
            return;
    recording->notation = (struct notation){'.', 1000};
    add_rows(&range);
}
