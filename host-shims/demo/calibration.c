#include "calibration.h"

#include "seconds.h"

#include <math.h>
#include <sys/param.h>

#define TRIAL_SECONDS 0.25
#define QUERY_SECONDS 0.0005
#define BATCH_SECONDS 0.001

enum {
    TRIAL_ROWS = 50000,
    TRIAL_SPAN = 2000,
};

static bool measure_copying(struct calibration *calibration, const struct backfill *backfill,
                            struct tidegate_error *error)
{
    struct backfill trial = {backfill->from, backfill->to, .total = TRIAL_ROWS, .batch = 10};

    if (!store_fill(trial.from, trial.total, error))
        return false;
    double start = seconds_now();
    do {
        if (!backfill_step(&trial, 0, error))
            return false;
    } while (trial.copied < trial.total && seconds_now() - start < TRIAL_SECONDS);
    calibration->copy_capacity = (double)trial.copied / (seconds_now() - start);
    return store_fill(trial.to, 0, error);
}

static bool measure_queries(struct load_shape *shape, struct store *store, double seconds,
                            struct tidegate_error *error)
{
    double start = seconds_now();
    int64_t count = 0;

    do {
        /* Strides over the table, so as to miss SQLite's cache as often as the load will. */
        int64_t first = 1 + (count++ * 7 * shape->span) % (shape->rows - shape->span + 1);
        if (!store_report(store, first, shape->span, error))
            return false;
    } while (seconds_now() - start < seconds);
    shape->capacity = (double)count / (seconds_now() - start);
    return true;
}

bool calibrate(struct calibration *calibration, struct backfill *backfill, double seconds,
               struct tidegate_error *error)
{
    const double mean_spare_share = 1 - (LOAD_TROUGH + LOAD_PEAK) / 2;
    struct load_shape *shape = &calibration->load;

    if (!measure_copying(calibration, backfill, error))
        return false;
    backfill->batch = calibration_limit(calibration, BATCH_SECONDS);
    backfill->total = MAX(TRIAL_ROWS, calibration_limit(calibration, mean_spare_share * seconds));
    shape->rows = backfill->total;
    shape->span = TRIAL_SPAN;
    if (!store_fill(backfill->from, shape->rows, error) ||
        !measure_queries(shape, backfill->from, TRIAL_SECONDS / 4, error))
        return false;
    shape->span = MIN(shape->rows / 2, 1 + llround(TRIAL_SPAN * shape->capacity * QUERY_SECONDS));
    return measure_queries(shape, backfill->from, TRIAL_SECONDS, error);
}

int64_t calibration_limit(const struct calibration *calibration, double share)
{
    return (int64_t)ceil(calibration->copy_capacity * share);
}
