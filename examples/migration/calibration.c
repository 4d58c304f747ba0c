#include "calibration.h"

#include "clock.h"
#include "orders.h"

#include <math.h>
#include <sys/param.h>

#define PROBE_SECONDS 0.06
#define REPORT_SECONDS 0.0005
#define BATCH_SECONDS 0.001

/* More of the server's time than the backfill gets over all the runs. */
#define COPYING_SHARE 0.7

/* Rough shares, for sizing only. */
#define PACED_SHARE 0.35 /* of the server's time that pacing finds for the copy */
#define WRITE_COST 0.35  /* of a report's time */
#define SNAPSHOT_WAVES 0.9

enum {
    PROBES = 5, /* the fastest counts, so that a passing stall does not shrink the load */
    PROBE_ROWS = 50000,
    PROBE_SPAN = 2000,
    FEWEST_ROWS = 100,
};

static bool measure_copying(struct calibration *calibration, const struct backfill *backfill,
                            struct tidegate_error *error)
{
    struct backfill probe = {backfill->from, backfill->to, .total = PROBE_ROWS, .batch = 10};

    double start = clock_now();
    do {
        if (!backfill_step(&probe, probe.batch, error))
            return false;
    } while (probe.copied < probe.total && clock_now() - start < PROBE_SECONDS);
    calibration->copy_capacity =
        fmax(calibration->copy_capacity, (double)probe.copied / (clock_now() - start));
    return orders_fill(probe.to, 0, error);
}

static bool measure_reports(struct load_shape *shape, struct store *store,
                            struct tidegate_error *error)
{
    double start = clock_now();
    int64_t count = 0;

    do {
        /* Strides over the table, so as to miss SQLite's cache as often as the load will. */
        int64_t first =
            1 + (count++ * 7 * shape->report_span) % (shape->rows - shape->report_span + 1);
        const struct request report = {.first = first, .span = shape->report_span};
        if (!orders_execute(store, &report, error))
            return false;
    } while (clock_now() - start < PROBE_SECONDS);
    shape->capacity = fmax(shape->capacity, (double)count / (clock_now() - start));
    return true;
}

static bool time_reports(struct load_shape *shape, struct store *store, int64_t span,
                         struct tidegate_error *error)
{
    shape->report_span = MIN(span, shape->rows / 2);
    shape->capacity = 0;
    for (int probe = 0; probe < PROBES; probe++)
        if (!measure_reports(shape, store, error))
            return false;
    return true;
}

static void size_writes(struct load_shape *shape, double copy_rate)
{
    double span = CHANGES_PER_COPIED_ROW * copy_rate / load_writes_per_second(shape);

    shape->write_span = MAX(1, MIN((int64_t)span, shape->rows / 2));
}

bool calibrate(struct calibration *calibration, struct backfill *backfill, double seconds,
               struct tidegate_error *error)
{
    struct load_shape *shape = &calibration->load;

    if (!backfill_reset(backfill, PROBE_ROWS, error))
        return false;
    for (int probe = 0; probe < PROBES; probe++)
        if (!measure_copying(calibration, backfill, error))
            return false;
    backfill->batch = calibration_limit(calibration, BATCH_SECONDS);
    shape->rows = MAX(PROBE_ROWS, calibration_limit(calibration, COPYING_SHARE * seconds));
    if (!backfill_reset(backfill, shape->rows, error) ||
        !time_reports(shape, backfill->from, PROBE_SPAN, error) ||
        !time_reports(shape, backfill->from,
                      1 + llround(PROBE_SPAN * shape->capacity * REPORT_SECONDS), error))
        return false;
    shape->capacity /= 1 - LOAD_WRITE_SHARE + LOAD_WRITE_SHARE * WRITE_COST;
    size_writes(shape, PACED_SHARE * calibration->copy_capacity);
    return true;
}

double calibration_fit_migration(struct calibration *calibration, double rate)
{
    struct load_shape *shape = &calibration->load;

    rate = fmax(rate, load_writes_per_second(shape) / CHANGES_PER_COPIED_ROW);
    shape->rows = MAX(FEWEST_ROWS, llround(rate * SNAPSHOT_WAVES * shape->wave_seconds));
    shape->report_span = MIN(shape->report_span, shape->rows / 2);
    size_writes(shape, rate);
    return rate;
}

int64_t calibration_limit(const struct calibration *calibration, double share)
{
    return (int64_t)ceil(calibration->copy_capacity * share);
}
