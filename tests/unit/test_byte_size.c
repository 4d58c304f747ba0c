/* Rates as people write them, and sizes as they read them. */
#include "run/byte_size.h"
#include "support/test.h"

#include <stdlib.h>

static int64_t parsed(const char *written)
{
    int64_t rate = 0;

    return byte_rate_parse(written, &rate) ? rate : -1;
}

TEST(suffixes_mean_what_they_do_for_dd)
{
    assert_int_equal(parsed("2000000"), 2000000);
    assert_int_equal(parsed("1B"), 1);
    assert_int_equal(parsed("500k"), 512000);
    assert_int_equal(parsed("50M"), 50 << 20);
    assert_int_equal(parsed("50 MiB/s"), 50 << 20);
    assert_int_equal(parsed("50MB"), 50000000);
    assert_int_equal(parsed("1.5G"), 3 << 29);
    assert_int_equal(parsed("1T"), BYTE_RATE_MAX);
}

TEST(bits_and_anything_unclear_are_refused)
{
    static const char *const refused[] = {
        "",      "M",    "0",    "0.5", "-1M",  "50Mb", "50Mbit", "50iB", "5MBiB",
        "1,000", "1..5", "1.1T", "1P",  "0x10", "inf",  "5M/m",   "5MM",  "50%",
    };

    for (size_t index = 0; index < sizeof refused / sizeof *refused; index++)
        assert_int_equal(parsed(refused[index]), -1);
    assert_int_equal(parsed("99999999999999999999999999999999999999999"), -1);
}

TEST(a_size_that_is_shown_reads_back_as_about_the_same)
{
    unsigned short seed[3] = {1, 2, 3};

    for (int round = 0; round < 2000; round++) {
        int64_t bytes = 1 + (nrand48(seed) << 8 >> nrand48(seed) % 40);

        assert_true(llabs(parsed(byte_size_format((double)bytes).text) - bytes) <= bytes / 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(suffixes_mean_what_they_do_for_dd),
        RUN_TEST(bits_and_anything_unclear_are_refused),
        RUN_TEST(a_size_that_is_shown_reads_back_as_about_the_same),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
