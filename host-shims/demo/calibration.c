#include "calibration.h"

#include "seconds.h"

#include <math.h>
#include <sys/param.h>

#define TRIAL_SECONDS 0.06
#define QUERY_SECONDS 0.0005
#define BATCH_SECONDS 0.001

/* More of the server's time than the backfill gets over all the runs. */
#define COPYING_SHARE 0.65

enum {
    TRIALS = 5, /* the fastest counts, so that a passing stall does not shrink the load */
    TRIAL_ROWS = 50000,
    TRIAL_SPAN = 2000,
};

static bool measure_copying(struct calibration *calibration, const struct backfill *backfill,
                            struct tidegate_error *error)
{
    struct backfill trial = {backfill->from, backfill->to, .total = TRIAL_ROWS, .batch = 10};

    double start = seconds_now();
    do {
        if (!backfill_step(&trial, 0, error))
            return false;
    } while (trial.copied < trial.total && seconds_now() - start < TRIAL_SECONDS);
    calibration->copy_capacity =
        fmax(calibration->copy_capacity, (double)trial.copied / (seconds_now() - start));
    return store_fill(trial.to, 0, error);
}

static bool measure_queries(struct load_shape *shape, struct store *store,
                            struct tidegate_error *error)
{
    double start = seconds_now();
    int64_t count = 0;

    do {
        /* Strides over the table, so as to miss SQLite's cache as often as the load will. */
        int64_t first = 1 + (count++ * 7 * shape->span) % (shape->rows - shape->span + 1);
        if (!store_report(store, first, shape->span, error))
            return false;
    } while (seconds_now() - start < TRIAL_SECONDS);
    shape->capacity = fmax(shape->capacity, (double)count / (seconds_now() - start));
    return true;
}

static bool time_queries(struct load_shape *shape, struct store *store, int64_t span,
                         struct tidegate_error *error)
{
    shape->span = MIN(span, shape->rows / 2);
    shape->capacity = 0;
    for (int trial = 0; trial < TRIALS; trial++)
        if (!measure_queries(shape, store, error))
            return false;
    return true;
}

bool calibrate(struct calibration *calibration, struct backfill *backfill, double seconds,
               struct tidegate_error *error)
{
    struct load_shape *shape = &calibration->load;

    if (!store_fill(backfill->from, TRIAL_ROWS, error))
        return false;
    for (int trial = 0; trial < TRIALS; trial++)
        if (!measure_copying(calibration, backfill, error))
            return false;
    backfill->batch = calibration_limit(calibration, BATCH_SECONDS);
    backfill->total = MAX(TRIAL_ROWS, calibration_limit(calibration, COPYING_SHARE * seconds));
    shape->rows = backfill->total;
    return store_fill(backfill->from, shape->rows, error) &&
           time_queries(shape, backfill->from, TRIAL_SPAN, error) &&
           time_queries(shape, backfill->from,
                        1 + llround(TRIAL_SPAN * shape->capacity * QUERY_SECONDS), error);
}

int64_t calibration_limit(const struct calibration *calibration, double share)
{
    return (int64_t)ceil(calibration->copy_capacity * share);
}
