#include "monitor/minute.h"

#include <math.h>

/* After these two codes come the digits 100 to 999 for each power of ten in turn. */
enum {
    MISSING,
    ZERO,
    FIRST_POSITIVE,
    LEAST_DIGITS = 100,
    CODES_PER_POWER = 900,
    LEAST_POWER = -38,
};

/* A power of ten is exact only if it is whole, so a negative one divides. */
static double times_ten_to(double value, int power)
{
    return power < 0 ? value / pow(10, -power) : value * pow(10, power);
}

short_reading reading_shorten(struct tidegate_reading reading)
{
    if (!reading.known || reading.value <= 0)
        return reading.known ? ZERO : MISSING;
    double value = fmin(fmax(reading.value, 1e-36), 9.99e35);
    int power = (int)floor(log10(value)) - 2;
    /* Digits that round up to 1000 give the next power's first code, which is right. */
    int digits = (int)lround(times_ten_to(value, -power));

    return (short_reading)(FIRST_POSITIVE + (power - LEAST_POWER) * CODES_PER_POWER + digits -
                           LEAST_DIGITS);
}

struct tidegate_reading reading_lengthen(short_reading code)
{
    if (code < FIRST_POSITIVE)
        return (struct tidegate_reading){code == ZERO, 0};
    int digits = LEAST_DIGITS + (code - FIRST_POSITIVE) % CODES_PER_POWER;
    int power = LEAST_POWER + (code - FIRST_POSITIVE) / CODES_PER_POWER;

    return (struct tidegate_reading){true, times_ten_to(digits, power)};
}

static enum tidegate_job_activity job_activity(const struct open_minute *open)
{
    if (open->was_stopped)
        return TIDEGATE_JOB_STOPPED;
    if (open->has_worked)
        return TIDEGATE_JOB_RAN;
    return open->knows_use || open->limit_sum == 0 ? TIDEGATE_JOB_IDLE : TIDEGATE_JOB_UNKNOWN;
}

struct minute minute_close(struct open_minute *open)
{
    struct minute minute = {open->samples, (uint8_t)job_activity(open)};

    if (open->samples)
        minute.limit =
            reading_shorten((struct tidegate_reading){true, open->limit_sum / open->samples});
    *open = (struct open_minute){0};
    return minute;
}

/* qsort may allocate, and this runs in a tick. */
static void sort(double *values, size_t count)
{
    for (size_t next = 1; next < count; next++) {
        double value = values[next];
        size_t place = next;

        for (; place && values[place - 1] > value; place--)
            values[place] = values[place - 1];
        values[place] = value;
    }
}

/* By nearest rank, so it is always a value that was read. */
static short_reading percentile(const struct open_spread *sorted, size_t percent)
{
    size_t rank = (sorted->count * percent + 99) / 100;

    return reading_shorten((struct tidegate_reading){true, sorted->values[rank - 1]});
}

struct spread spread_close(struct open_spread *open)
{
    if (!open->count)
        return (struct spread){0};
    sort(open->values, open->count);
    const struct spread spread = {percentile(open, 50), percentile(open, 90),
                                  percentile(open, 100)};
    open->count = 0;
    return spread;
}
