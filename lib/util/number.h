/* Numbers and durations as text: exact, and the same in every locale. */
#ifndef LIB_UTIL_NUMBER_H
#define LIB_UTIL_NUMBER_H

#include <stddef.h>
#include <stdint.h>

enum number_fault {
    NUMBER_OK,
    NUMBER_MALFORMED,
    NUMBER_FRACTIONAL,
    NUMBER_OUT_OF_RANGE,
};

/* Room for any formatted number or duration. */
struct number_text {
    char text[32];
};

/* Decimal, with any fraction and exponent that leave it whole: 50, 50.0 and 5e1 are the same. */
enum number_fault integer_parse(const char *text, int64_t *value);

/* Decimal. Out of range, it still stores the infinity or the zero that strtod gives. */
enum number_fault real_parse(const char *text, double *value);

/* "250ms", "1.5s", "5 m", "1h30m" or "2d", in milliseconds. */
enum number_fault duration_parse(const char *text, int64_t *milliseconds);

/* Text that parses back to the same value. */
struct number_text integer_format(int64_t value);
struct number_text real_format(double value);
struct number_text duration_format(int64_t milliseconds);

/* Text for people: three decimals at most, or two units at most, as in "1h05m". */
struct number_text real_round(double value);
struct number_text duration_round(int64_t milliseconds);

#endif
