/* Numbers and durations as text, at the edges and at random. */
#include "support/test.h"

#include "util/number.h"

#include <inttypes.h>
#include <math.h>

enum {
    ROUNDS = 5000
};

/* Of every length, not only the longest. */
static int64_t any_magnitude(void)
{
    return (int64_t)(random_bits() >> random_between(1, 63));
}

static void expect_parsed(enum number_fault (*parse)(const char *, int64_t *), const char *typed,
                          enum number_fault fault, int64_t expected)
{
    int64_t value = 0;
    enum number_fault actual = parse(typed, &value);

    if (actual != fault || value != expected)
        fail_test("\"%s\" gave %" PRId64 " and fault %d", typed, value, (int)actual);
}

TEST(an_integer_is_exact_to_its_edges)
{
    const char *const malformed[] = {"", "-", ".", "1e", "1..0", " 1", "1 ", "--1", "1,0", "inf"};

    expect_parsed(integer_parse, "-9223372036854775808", NUMBER_OK, INT64_MIN);
    expect_parsed(integer_parse, "9.223372036854775807e18", NUMBER_OK, INT64_MAX);
    expect_parsed(integer_parse, "0e99999999999999999999", NUMBER_OK, 0);
    expect_parsed(integer_parse, "-9223372036854775809", NUMBER_OUT_OF_RANGE, 0);
    expect_parsed(integer_parse, "1e99999999999999999999", NUMBER_OUT_OF_RANGE, 0);
    expect_parsed(integer_parse, "1.00000000000000000000000001", NUMBER_FRACTIONAL, 0);
    for (size_t index = 0; index < COUNT_OF(malformed); index++)
        expect_parsed(integer_parse, malformed[index], NUMBER_MALFORMED, 0);
}

TEST(an_integer_is_the_same_wherever_its_point_is_put)
{
    for (int round = 0; round < ROUNDS; round++) {
        int64_t magnitude = any_magnitude();
        const char *sign = one_in(2) ? "-" : "";
        const char *digits = text("%" PRId64, magnitude);
        int length = (int)strlen(digits);
        int point = (int)random_between(0, length);
        const char *mantissa = text("%s%.*s.%s%s", sign, point, digits, digits + point,
                                    repeated("0", (size_t)random_between(0, 30)));

        expect_parsed(integer_parse, text("%se%d", mantissa, length - point), NUMBER_OK,
                      *sign ? -magnitude : magnitude);
        expect_parsed(integer_parse, text("%s1e%d", mantissa, length - point), NUMBER_FRACTIONAL,
                      0);
        if (magnitude)
            expect_parsed(integer_parse, text("%s%se19", sign, digits), NUMBER_OUT_OF_RANGE, 0);
    }
}

TEST(any_real_number_is_read_back_as_it_was_written)
{
    for (int round = 0; round < ROUNDS; round++) {
        double value =
            ldexp((double)any_magnitude(), (int)random_between(-900, 900) / (round % 40 + 1));
        double back = -1;

        assert_int_equal(real_parse(real_format(value).text, &back), NUMBER_OK);
        assert_true(back == value);
    }
}

static void expect_printfs_text(double value)
{
    char expected[32];

    snprintf(expected, sizeof expected, "%.15g", value);
    if (strtod(expected, NULL) != value)
        snprintf(expected, sizeof expected, "%.17g", value);
    if (value != trunc(value))
        assert_string_equal(real_format(value).text, expected);
}

TEST(a_number_is_written_as_printf_would)
{
    assert_string_equal(integer_format(INT64_MIN).text, "-9223372036854775808");
    assert_string_equal(real_format(-0.0).text, "0");
    for (int power = -6; power <= 16; power++) {
        double below = pow(10, power);
        double above = below;

        for (int step = 0; step < 20; step++) {
            expect_printfs_text(below);
            expect_printfs_text(above);
            below = nextafter(below, 0);
            above = nextafter(above, INFINITY);
        }
    }
    for (int round = 0; round < 10 * ROUNDS; round++) {
        int64_t whole = any_magnitude() * (one_in(2) ? 1 : -1);
        char expected[32];

        snprintf(expected, sizeof expected, "%" PRId64, whole);
        assert_string_equal(integer_format(whole).text, expected);
        expect_printfs_text(ldexp((double)whole, (int)random_between(-70, 0)));
        expect_printfs_text((double)whole / pow(10, (double)random_between(0, 20)));
    }
}

TEST(a_duration_needs_a_unit_and_a_whole_number_of_milliseconds)
{
    const char *const malformed[] = {"", "5", "s", "-5s", "5 years", "1h30", "5us", "1.2.3s"};

    expect_parsed(duration_parse, "1.5s", NUMBER_OK, 1500);
    expect_parsed(duration_parse, " 5 min ", NUMBER_OK, 300000);
    expect_parsed(duration_parse, "9223372036854775s807ms", NUMBER_OK, INT64_MAX);
    expect_parsed(duration_parse, "9223372036854775s808ms", NUMBER_OUT_OF_RANGE, 0);
    expect_parsed(duration_parse, "106751991168d", NUMBER_OUT_OF_RANGE, 0);
    expect_parsed(duration_parse, "0.5ms", NUMBER_FRACTIONAL, 0);
    for (size_t index = 0; index < COUNT_OF(malformed); index++)
        expect_parsed(duration_parse, malformed[index], NUMBER_MALFORMED, 0);
}

TEST(a_duration_is_the_same_in_any_units)
{
    const int64_t units[] = {1, 1000, 60000, 3600000};

    for (int round = 0; round < ROUNDS; round++) {
        int64_t total = any_magnitude();

        total -= total % units[random_bits() % COUNT_OF(units)];
        const char *const spellings[] = {
            text("%s", duration_format(total).text),
            text("%" PRId64 ".%03" PRId64 "s", total / 1000, total % 1000),
            text("%" PRId64 "d%" PRId64 "h %" PRId64 "m%" PRId64 "ms", total / 86400000,
                 total / 3600000 % 24, total / 60000 % 60, total % 60000),
        };
        for (size_t index = 0; index < COUNT_OF(spellings); index++)
            expect_parsed(duration_parse, spellings[index], NUMBER_OK, total);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(an_integer_is_exact_to_its_edges),
        RUN_TEST(an_integer_is_the_same_wherever_its_point_is_put),
        RUN_TEST(any_real_number_is_read_back_as_it_was_written),
        RUN_TEST(a_number_is_written_as_printf_would),
        RUN_TEST(a_duration_needs_a_unit_and_a_whole_number_of_milliseconds),
        RUN_TEST(a_duration_is_the_same_in_any_units),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
