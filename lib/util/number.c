#include "util/number.h"

#include "util/text.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

__extension__ typedef unsigned __int128 wide;

enum {
    EXPONENT_CAP = 100000000
};

/* digits * 10^power, where digits has no trailing zero. */
struct decimal {
    uint64_t digits;
    int64_t power;
    bool too_many_digits;
};

static const struct {
    const char *name;
    int64_t milliseconds;
} units[] = {{"d", 86400000}, {"h", 3600000}, {"min", 60000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};

enum {
    UNIT_COUNT = sizeof units / sizeof *units
};

static void append_digit(struct decimal *decimal, int64_t zeros_before, int digit)
{
    for (int64_t shift = 0; shift <= zeros_before; shift++)
        decimal->too_many_digits |= __builtin_mul_overflow(decimal->digits, 10U, &decimal->digits);
    decimal->too_many_digits |= __builtin_add_overflow(decimal->digits, digit, &decimal->digits);
}

static const char *scan_exponent(const char *at, int64_t *power)
{
    bool negative = *at == '-';
    int64_t exponent = 0;

    at += *at == '-' || *at == '+';
    if (!is_digit(*at))
        return NULL;
    for (; is_digit(*at); at++)
        if (exponent < EXPONENT_CAP)
            exponent = exponent * 10 + (*at - '0');
    *power += negative ? -exponent : exponent;
    return at;
}

/* Returns where the unsigned decimal at `at` ends, or NULL if there is none. */
static const char *scan_decimal(const char *at, struct decimal *restrict decimal)
{
    bool in_fraction = false;
    bool any_digit = false;
    int64_t zeros = 0;

    *decimal = (struct decimal){0};
    for (; is_digit(*at) || (*at == '.' && !in_fraction); at++) {
        if (*at == '.') {
            in_fraction = true;
            continue;
        }
        any_digit = true;
        decimal->power -= in_fraction;
        if (*at == '0') {
            zeros++;
        } else {
            append_digit(decimal, zeros, *at - '0');
            zeros = 0;
        }
    }
    decimal->power += zeros;
    if (!any_digit)
        return NULL;
    return *at == 'e' || *at == 'E' ? scan_exponent(at + 1, &decimal->power) : at;
}

static enum number_fault multiply(struct decimal decimal, int64_t factor, wide most, wide *whole)
{
    if (decimal.too_many_digits)
        return decimal.power < 0 ? NUMBER_FRACTIONAL : NUMBER_OUT_OF_RANGE;
    *whole = (wide)decimal.digits * (wide)factor;
    for (; *whole && decimal.power < 0; decimal.power++) {
        if (*whole % 10)
            return NUMBER_FRACTIONAL;
        *whole /= 10;
    }
    for (; *whole && *whole <= most && decimal.power > 0; decimal.power--)
        *whole *= 10;
    return *whole > most ? NUMBER_OUT_OF_RANGE : NUMBER_OK;
}

static bool scan_signed(const char *text, struct decimal *decimal)
{
    const char *end = scan_decimal(text + (*text == '-' || *text == '+'), decimal);
    return end && !*end;
}

/* strtoll takes no fraction or exponent, and strtod rounds above 2^53. So the digits are scanned
 * into a whole number and a power of ten, and scaled only if nothing is lost. */
enum number_fault integer_parse(const char *text, int64_t *value)
{
    bool negative = *text == '-';
    struct decimal decimal;
    wide whole = 0;

    if (!scan_signed(text, &decimal))
        return NUMBER_MALFORMED;
    enum number_fault fault = multiply(decimal, 1, (wide)INT64_MAX + negative, &whole);
    if (fault == NUMBER_OK)
        *value = (int64_t)(negative ? 0 - (uint64_t)whole : (uint64_t)whole);
    return fault;
}

/* glibc answers with a static object for "C", so this neither allocates nor fails. */
static locale_t plain_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

enum number_fault real_parse(const char *text, double *value)
{
    struct decimal decimal;

    if (!scan_signed(text, &decimal))
        return NUMBER_MALFORMED;
    locale_t plain = plain_locale();
    errno = 0;
    *value = strtod_l(text, NULL, plain);
    bool lost = errno == ERANGE && fpclassify(*value) != FP_SUBNORMAL;
    freelocale(plain);
    return lost ? NUMBER_OUT_OF_RANGE : NUMBER_OK;
}

/* Returns the unit's length in milliseconds, or 0 if no unit is at `*at`. */
static int64_t scan_unit(const char **at)
{
    *at += strspn(*at, " ");
    size_t length = strcspn(*at, "0123456789. ");

    for (size_t unit = 0; unit < UNIT_COUNT; unit++) {
        if (strlen(units[unit].name) == length && !strncasecmp(*at, units[unit].name, length)) {
            *at += length + strspn(*at + length, " ");
            return units[unit].milliseconds;
        }
    }
    return 0;
}

enum number_fault duration_parse(const char *text, int64_t *milliseconds)
{
    const char *at = text + strspn(text, " ");
    wide total = 0;

    do {
        struct decimal decimal;
        wide part = 0;

        at = scan_decimal(at, &decimal);
        int64_t unit = at ? scan_unit(&at) : 0;
        if (!unit)
            return NUMBER_MALFORMED;
        enum number_fault fault = multiply(decimal, unit, INT64_MAX - total, &part);
        if (fault != NUMBER_OK)
            return fault;
        total += part;
    } while (*at);
    *milliseconds = (int64_t)total;
    return NUMBER_OK;
}

struct number_text integer_format(int64_t value)
{
    struct number_text out;

    snprintf(out.text, sizeof out.text, "%" PRId64, value);
    return out;
}

/* The digits that give the value back: 15 if they do, or else 17. Call it in the plain locale. */
static int digits_needed(double size)
{
    /* Any shorter spelling of 2^63 is a smaller whole number, which a file may not round. */
    if (size == 0x1p63)
        return 19;
    /* Printing is slow, so everyday sizes are not printed to find out. Whole numbers under 2^53 and
     * powers of ten up to 1e22 are exact, so dividing them rounds just as strtod would. */
    if (size >= 1e-7 && size < 1e14) {
        double scale = 1;

        while (size * (10 * scale) < 1e15)
            scale *= 10;
        return round(size * scale) / scale == size ? DBL_DIG : DBL_DECIMAL_DIG;
    }
    struct number_text trial;
    snprintf(trial.text, sizeof trial.text, "%.*g", DBL_DIG, size);
    return strtod(trial.text, NULL) == size ? DBL_DIG : DBL_DECIMAL_DIG;
}

struct number_text real_format(double value)
{
    struct number_text out;

    if (fabs(value) < 0x1p63 && value == (double)(int64_t)value)
        return integer_format((int64_t)value);
    locale_t plain = plain_locale();
    locale_t hosts = uselocale(plain);
    snprintf(out.text, sizeof out.text, "%.*g", digits_needed(fabs(value)), value);
    uselocale(hosts);
    freelocale(plain);
    return out;
}

struct number_text duration_format(int64_t milliseconds)
{
    struct number_text out = {"0s"};

    if (milliseconds == 0)
        return out;
    if (milliseconds % 3600000 == 0)
        snprintf(out.text, sizeof out.text, "%" PRId64 "h", milliseconds / 3600000);
    else if (milliseconds % 60000 == 0)
        snprintf(out.text, sizeof out.text, "%" PRId64 "m", milliseconds / 60000);
    else if (milliseconds % 1000 == 0)
        snprintf(out.text, sizeof out.text, "%" PRId64 "s", milliseconds / 1000);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 "ms", milliseconds);
    return out;
}

struct number_text real_round(double value)
{
    double size = fabs(value);

    if (size < 0.01 || size >= 0x1p53)
        return real_format(value);
    double scale = size < 100 ? 1000 : 1;
    return real_format(round(value * scale) / scale);
}

struct number_text duration_round(int64_t milliseconds)
{
    int64_t seconds = milliseconds / 1000;
    struct number_text out;

    if (milliseconds < 1000)
        return duration_format(milliseconds);
    if (seconds < 60)
        snprintf(out.text, sizeof out.text, "%" PRId64 "s", seconds);
    else if (seconds < 3600)
        snprintf(out.text, sizeof out.text, "%" PRId64 "m%02ds", seconds / 60, (int)(seconds % 60));
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 "h%02dm", seconds / 3600,
                 (int)(seconds / 60 % 60));
    return out;
}
