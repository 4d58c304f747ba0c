/* Intervals as PostgreSQL 15 prints them, beside what extract(epoch from ...) gives. */
#include "serve/interval.h"
#include "support/test.h"

TEST(each_style_is_read_as_seconds)
{
    static const struct {
        double seconds;
        const char *styles[4];
    } cases[] = {
        {0, {"00:00:00", "@ 0", "PT0S"}},
        {90.25, {"00:01:30.25", "@ 1 min 30.25 secs", "PT1M30.25S", "0:01:30.25"}},
        {-0.004, {"-00:00:00.004", "@ 0.004 secs ago", "PT-0.004S", "-0:00:00.004"}},
        {86400, {"1 day", "@ 1 day", "P1D", "1 0:00:00"}},
        {183845.5,
         {"2 days 03:04:05.5", "@ 2 days 3 hours 4 mins 5.5 secs", "P2DT3H4M5.5S", "2 3:04:05.5"}},
        {-183845,
         {"-2 days -03:04:05", "@ 2 days 3 hours 4 mins 5 secs ago", "P-2DT-3H-4M-5S",
          "-2 3:04:05"}},
        {360000, {"100:00:00", "@ 100 hours", "PT100H"}},
        {-1, {"-1 days +23:59:59", "@ 1 day -23 hours -59 mins -59 secs ago", "P-1DT23H59M59S"}},
        {37000800, {"1 year 2 mons 3 days", "@ 1 year 2 mons 3 days", "P1Y2M3D"}},
    };

    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        for (size_t style = 0; style < 4 && cases[index].styles[style]; style++) {
            double seconds = 7;

            assert_true(interval_parse(cases[index].styles[style], &seconds));
            assert_true(seconds == cases[index].seconds);
        }
    }
}

TEST(nothing_else_is_an_interval)
{
    static const char *const texts[] = {
        "",
        "@ ",
        "@ ago",
        "P",
        "PT",
        "01:30",
        "00:60:00",
        "00:00:60",
        "0:1:2",
        "00:00:01x",
        "--00:00:01",
        "00:00:01\n00:00:02",
        "1 fortnight",
        "1 day 1 day",
        "1 dayz",
        "5 mins",
        "1 2",
        "2027-01-05 18:00:00",
        "P1S",
        "infinity",
        "1:00:00:00",
    };
    double seconds = 0;

    for (size_t index = 0; index < sizeof texts / sizeof *texts; index++)
        if (interval_parse(texts[index], &seconds))
            fail_msg("\"%s\" was read as %g", texts[index], seconds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(each_style_is_read_as_seconds),
        RUN_TEST(nothing_else_is_an_interval),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
