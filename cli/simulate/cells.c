#include "simulate/cells.h"

#include "util/moment.h"
#include "util/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"

enum {
    NUMBER_TEXT_MAX = 64
};

static bool means_missing(const char *text)
{
    static const char *const words[] = {"",     "-",   "nan", "null", "none", "na",        "n/a",
                                        "#n/a", "\\N", "inf", "+inf", "-inf", "undefined", NULL};

    for (const char *const *word = words; *word; word++)
        if (!strcasecmp(text, *word))
            return true;
    return false;
}

/* Whether it starts as 1,234 or 12,345,678 do. */
static bool is_grouped(const char *text, char mark)
{
    text += *text == '-' || *text == '+';
    size_t lead = strspn(text, DIGITS);
    if (lead < 1 || lead > 3 || *text == '0' || text[lead] != mark)
        return false;
    for (text += lead; *text == mark; text += 4)
        if (strspn(text + 1, DIGITS) != 3)
            return false;
    return true;
}

static const char *find_mark(struct notation *notation, const char *text, char *mark)
{
    const char *found = strpbrk(text, ".,");

    *mark = notation->decimal_mark;
    if (*mark || !found)
        return NULL;
    *mark = *found;
    bool is_doubtful = (*mark == ',' || notation->doubts_point) && is_grouped(text, *mark);
    if ((is_doubtful && !notation->mark_seen) || strpbrk(found + 1, ".,") ||
        (notation->mark_seen && notation->mark_seen != *mark))
        return "may have a thousands separator; give --decimal point or --decimal comma";
    notation->mark_seen = *mark;
    return NULL;
}

const char *cell_number(struct notation *notation, const char *text, double *value)
{
    char plain[NUMBER_TEXT_MAX + 1];
    size_t length = 0;
    char mark = 0;

    *value = NAN;
    if (!text || means_missing(text))
        return NULL;
    const char *fault = find_mark(notation, text, &mark);
    if (fault)
        return fault;
    char separator = mark == ',' ? '.' : ',';
    if (strchr(text, separator) && !is_grouped(text, separator))
        return "does not have the decimal mark that --decimal gave";
    for (text += *text == '+'; *text && length < NUMBER_TEXT_MAX; text++)
        if (*text != separator)
            plain[length++] = (char)(*text == mark ? '.' : *text);
    plain[length] = '\0';
    if (!*text && !real_parse(plain, value))
        return NULL;
    if (strspn(plain, DIGITS))
        return "is not a plain number, with no unit; in Grafana, turn off \"Formatted data\"";
    return "is not a number";
}

/* Each unit puts 1973 to 5138 in a range of its own. */
static double unit_by_size(double time)
{
    double unit = 1000;

    while (time * unit >= 1e14 && unit > 1e-5)
        unit /= 1000;
    return unit;
}

/* Also takes the forms with the year last that leave no doubt about the month. */
static bool read_date(const char *text, int64_t *moment)
{
    static const char *const formats[] = {"%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", NULL};
    const char *past_digits = text + strspn(text, DIGITS);
    char year_first[128];

    /* Trying each format on a plain number would take most of a replay's time. */
    if (!*past_digits || (*past_digits == '.' && !strchr(past_digits + 1, '.')))
        return false;
    for (const char *const *format = formats; *format; format++) {
        struct tm parts = {0};
        const char *rest = strptime(text, *format, &parts);

        if (!rest)
            continue;
        snprintf(year_first, sizeof year_first, "%d-%d-%d%.60s", parts.tm_year + 1900,
                 parts.tm_mon + 1, parts.tm_mday, rest + (*rest == ','));
        return moment_parse(year_first, moment) != MOMENT_MALFORMED;
    }
    return moment_parse(text, moment) != MOMENT_MALFORMED;
}

const char *cell_time(struct notation *notation, const char *text, double *milliseconds)
{
    int64_t moment = 0;
    double number = 0;

    if (!text)
        return "is empty";
    if (read_date(text, &moment)) {
        *milliseconds = (double)moment;
        return NULL;
    }
    if (cell_number(notation, text, &number) || !(number >= 0))
        return "is neither Unix time nor a date such as 2027-01-05 18:00:00; "
               "put the year first, since the order in 01/05/2027 is ambiguous";
    if (notation->time_unit == 0 && number > 36500 && number < 73000)
        return "may be a spreadsheet's count of days; save it as 2027-01-05 18:00:00, or give "
               "--time-unit";
    if (notation->time_unit == 0)
        notation->time_unit = unit_by_size(number);
    *milliseconds = round(number * notation->time_unit);
    return *milliseconds < 1e14 ? NULL : "is too far in the future for the unit of the times";
}
