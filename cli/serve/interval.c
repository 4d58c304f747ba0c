#include "serve/interval.h"

#include "util/number.h"
#include "util/text.h"

#include <string.h>

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    FIRST_TIME_UNIT = 3,
    UNIT_COUNT = 6,
};

static const struct {
    const char *word;
    char iso_letter;
    double seconds;
} units[UNIT_COUNT] = {
    {"year", 'Y', 365.25 * DAY}, {"mon", 'M', 30.0 * DAY}, {"day", 'D', DAY},
    {"hour", 'H', HOUR},         {"min", 'M', MINUTE},     {"sec", 'S', 1},
};

/* Each of these moves `at` past what it takes, and only if it returns true. */

static bool take_text(const char **at, const char *text)
{
    bool is_there = !strncmp(*at, text, strlen(text));

    *at += is_there ? strlen(text) : 0;
    return is_there;
}

static bool take_number(const char **at, double *value)
{
    size_t sign = **at == '-' || **at == '+';
    size_t length = sign + strspn(*at + sign, "0123456789.");
    struct number_text number = {{0}};

    if (length >= sizeof number.text || real_parse(memcpy(number.text, *at, length), value))
        return false;
    *at += length;
    return true;
}

/* ":07" or ":07.25". */
static bool take_sixtieths(const char **at, double *value)
{
    const char *next = *at;

    if (!take_text(&next, ":") || !is_digit(next[0]) || !is_digit(next[1]) ||
        !take_number(&next, value) || *value >= 60)
        return false;
    *at = next;
    return true;
}

/* "-100:02:03.5". Without the seconds it could be minutes and seconds, so they are required. */
static bool take_clock(const char **at, double *value)
{
    const char *next = *at + (**at == '-' || **at == '+');
    double hours = 0;
    double minutes = 0;
    double seconds = 0;

    if (!is_digit(*next) || !take_number(&next, &hours) || !take_sixtieths(&next, &minutes) ||
        !take_sixtieths(&next, &seconds))
        return false;
    *value = (**at == '-' ? -1 : 1) * (hours * HOUR + minutes * MINUTE + seconds);
    *at = next;
    return true;
}

/* "3 days", and the space after it. */
static bool take_amount(const char **at, size_t unit, double *value)
{
    const char *next = *at;

    if (!take_number(&next, value) || !take_text(&next, " ") || !take_text(&next, units[unit].word))
        return false;
    take_text(&next, "s");
    if (*next && !take_text(&next, " "))
        return false;
    *at = next;
    return true;
}

/* The styles postgres and postgres_verbose. */
static bool parse_words(const char *at, double *seconds)
{
    bool is_verbose = take_text(&at, "@ ");
    const char *start = at;
    double amount = 0;

    *seconds = 0;
    if (is_verbose && take_text(&at, "0") && !*at)
        return true;
    at = start;
    for (size_t unit = 0; unit < (is_verbose ? UNIT_COUNT : FIRST_TIME_UNIT); unit++)
        if (take_amount(&at, unit, &amount))
            *seconds += amount * units[unit].seconds;
    if (!is_verbose && take_clock(&at, &amount))
        *seconds += amount;
    if (is_verbose && at != start && take_text(&at, "ago"))
        *seconds = -*seconds;
    return at != start && !*at;
}

/* The days and time of sql_standard, where one sign stands for both. */
static bool parse_days_and_clock(const char *at, double *seconds)
{
    double days = 0;

    if (!take_number(&at, &days) || !take_text(&at, " ") || !is_digit(*at) ||
        !take_clock(&at, seconds))
        return false;
    *seconds = days * DAY + (days < 0 ? -*seconds : *seconds);
    return !*at;
}

static bool parse_iso_8601(const char *at, double *seconds)
{
    bool has_amount = false;

    *seconds = 0;
    if (!take_text(&at, "P"))
        return false;
    for (size_t unit = 0; unit < UNIT_COUNT; unit++) {
        if (unit == FIRST_TIME_UNIT && !take_text(&at, "T"))
            break;
        const char *next = at;
        double amount = 0;
        if (!take_number(&next, &amount) || *next != units[unit].iso_letter)
            continue;
        *seconds += amount * units[unit].seconds;
        has_amount = true;
        at = next + 1;
    }
    return has_amount && !*at;
}

bool interval_parse(const char *text, double *seconds)
{
    return parse_words(text, seconds) || parse_days_and_clock(text, seconds) ||
           parse_iso_8601(text, seconds);
}
