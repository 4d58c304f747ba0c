#include "furniture.h"

#include "text.h"

#include <string.h>

#define DIGITS "0123456789"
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

static enum summary summary_of_label(const char *label)
{
    static const char *const words[] = {"total", "totals", "sum", "average", "avg", "mean", NULL};
    static const char *const phrases[] = {"subtotal", "grand total", NULL};
    size_t length = strlen(label);

    length -= label[length - 1] == ':';
    if (is_one_of(label, length, phrases))
        return SUMMARY_ANYWHERE;
    return is_one_of(label, length, words) ? SUMMARY_IF_LAST : SUMMARY_NONE;
}

enum summary summary_of_row(const char *const *cells, size_t count)
{
    const char *label = NULL;

    for (size_t index = 0; index < count; index++) {
        const char *cell = cells[index];

        if (!cell || !cell[strspn(cell, DIGITS "+-.,% ")])
            continue;
        if (label)
            return SUMMARY_NONE;
        label = cell;
    }
    return label ? summary_of_label(label) : SUMMARY_NONE;
}
