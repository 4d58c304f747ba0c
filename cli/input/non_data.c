#include "input/non_data.h"

#include "util/number.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define SEPARATORS ";,\t"

static bool is_one_of(const char *text, size_t length, const char *const *words)
{
    for (; *words; words++)
        if (!strncasecmp(text, *words, length) && !(*words)[length])
            return true;
    return false;
}

bool is_ruler(const char *line)
{
    return line[strspn(line, "-+| " SEPARATORS)] == '\n' && strstr(line, "---");
}

bool is_row_count(const char *line)
{
    if (*line != '(' || !is_digit(line[1]))
        return false;
    line += 1 + strspn(line + 1, DIGITS);
    return !strcmp(line, " rows)\n") || !strcmp(line, " row)\n");
}

/* It may have been through a spreadsheet, with its own separators and quotes. */
static bool starts_with_cell(const char *text, const char *cell)
{
    text += strspn(text, SEPARATORS "\" ");
    return !strncasecmp(text, cell, strlen(cell)) && strspn(text + strlen(cell), SEPARATORS "\" ");
}

static const char *past_first_cell(const char *line)
{
    return line + strcspn(line, SEPARATORS);
}

bool is_sadf_header(const char *line)
{
    return starts_with_cell(line, "# hostname") &&
           starts_with_cell(past_first_cell(line), "interval");
}

/* It has -1 for its interval. */
bool is_sadf_event(const char *line)
{
    return starts_with_cell(past_first_cell(line), "-1");
}

static bool is_unit(const char *text, bool is_alone)
{
    static const char *const units[] = {
        "ns",      "us",      "µs", "ms",  "msec",  "milliseconds", "s",     "sec",
        "seconds", "min",     "h",  "%",   "b",     "bytes",        "kb",    "kib",
        "mb",      "mib",     "gb", "gib", "count", "rows",         "req",   "requests",
        "ops",     "percent", "1",  "utc", "text",  "unit",         "units", NULL};
    size_t length = strlen(text);
    bool has_brackets = length > 2 && strchr("([", *text) && strchr(")]", text[length - 1]);

    if (has_brackets) {
        text++;
        length -= 2;
    }
    bool is_rate = length > 2 && !strncmp(text + length - 2, "/s", 2);
    /* By itself, a bare "s" or "text" is as likely a value. */
    if (!has_brackets && !is_rate && (is_alone || is_digit(*text)))
        return false;
    return is_one_of(text, is_rate ? length - 2 : length, units);
}

bool is_units_row(const char *const *cells, size_t count)
{
    size_t dashes = 0;

    for (size_t index = 0; index < count; index++) {
        if (cells[index] && !strcmp(cells[index], "-"))
            dashes++;
        else if (cells[index] && !is_unit(cells[index], count == 1))
            return false;
    }
    /* An access log has a dash for each value that a request lacks. */
    return dashes < count;
}

static const char *const mean_words[] = {"average", "avg", "mean", NULL};

static enum summary summary_of_label(const char *label)
{
    static const char *const sum_words[] = {"total", "totals", "sum", NULL};
    static const char *const phrases[] = {"subtotal", "grand total", NULL};
    size_t length = strlen(label);

    length -= label[length - 1] == ':';
    if (is_one_of(label, length, phrases))
        return SUMMARY_ANYWHERE;
    return is_one_of(label, length, sum_words) || is_one_of(label, length, mean_words)
               ? SUMMARY_IF_LAST
               : SUMMARY_NONE;
}

static bool is_figure(const char *cell)
{
    return !cell[strspn(cell, DIGITS "+-.,% ")];
}

void column_sums_add(struct column_sums *above, const char *const *cells, size_t count)
{
    double value = 0;

    above->rows++;
    for (size_t index = 0; index < count && index < SUMMED_COLUMNS_MAX; index++)
        if (cells[index] && is_figure(cells[index]) && !real_parse(cells[index], &value))
            above->sums[index] += value;
}

static bool is_rounding_of(const char *figure, double exact)
{
    const char *point = strchr(figure, '.');
    double half_step = 0.5 * pow(10, point ? -(double)strlen(point + 1) : 0);
    double value = 0;

    return !real_parse(figure, &value) && fabs(value - exact) <= half_step + 1e-9 * fabs(exact);
}

static bool adds_up(const char *const *cells, size_t count, const struct column_sums *above,
                    bool is_mean)
{
    double rows = (double)above->rows;

    for (size_t index = 0; rows > 0 && index < count && index < SUMMED_COLUMNS_MAX; index++) {
        const char *cell = cells[index];

        if (cell && (is_rounding_of(cell, above->sums[index] / (is_mean ? rows : 1)) ||
                     (!is_mean && is_rounding_of(cell, rows))))
            return true;
    }
    return false;
}

enum summary summary_of_row(const char *const *cells, size_t count, const struct column_sums *above)
{
    const char *label = NULL;

    for (size_t index = 0; index < count; index++) {
        const char *cell = cells[index];

        if (!cell || is_figure(cell))
            continue;
        if (label)
            return SUMMARY_NONE;
        label = cell;
    }
    enum summary summary = label ? summary_of_label(label) : SUMMARY_NONE;
    if (summary != SUMMARY_IF_LAST || !above || label[strspn(label, LOWER_CASE)])
        return summary;
    return adds_up(cells, count, above, is_one_of(label, strlen(label), mean_words)) ? summary
                                                                                     : SUMMARY_NONE;
}
