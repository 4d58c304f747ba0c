/* From what a source's reader found to the one reading that the monitor gets.
 *
 * Some reads are partial: a series is NaN, stale or lost, a probe has timed out, or a counter's
 * rate is only a lower bound. Such a read can show overload, but never that there is room. So it is
 * a reading if it is high enough to hold the job back, and is missing otherwise. */
#include "serve/source.h"

#include "serve/counter.h"
#include "serve/source_readers.h"
#include "util/error.h"
#include "util/monotonic.h"
#include "util/number.h"

#include <math.h>

struct estimate {
    struct tidegate_reading reading;
    bool is_partial;
    bool awaits_move;
};

static struct series_rules rules_of(const struct source *source, const struct source_terms *terms,
                                    double read_at)
{
    const struct tidegate_value *const *keys = source->keys;
    bool is_pressure = source->kind == SOURCE_PRESSURE;
    struct series_rules rules = {
        .kind = is_pressure || keys[SOURCE_RATE]->integer ? SERIES_RATE : SERIES_GAUGE,
        .takes_max = keys[SOURCE_COMBINE]->integer == COMBINE_MAX,
        /* An `interval` makes a source fresh by default, but is no proof against a cache. */
        .is_live =
            keys[SOURCE_FRESH]->integer && (is_pressure || tidegate_is_written(keys[SOURCE_FRESH])),
        .scale = keys[SOURCE_SCALE]->number,
        .stale_after = (double)terms->stale_after / 1000,
        .stop_at = {terms->stop_at.known && !source->is_under_stop_at, terms->stop_at.value},
        .read_at = read_at,
    };

    if (keys[SOURCE_PER]->text)
        rules.kind = SERIES_PART_OF_MEAN;
    return rules;
}

static struct series_total update(struct source *source, struct series_table *table,
                                  struct observations *found, const struct series_rules *rules,
                                  struct tidegate_error *cause)
{
    if (!source->keys[SOURCE_TIMESTAMPS]->integer)
        for (struct observation *each = found->list; each; each = each->next)
            each->stamp = NAN;
    struct series_total total = series_update(table, found, rules, cause);

    source->is_stamped |= total.is_stamped;
    source->measured_at = fmin(source->measured_at, total.measured_at);
    return total;
}

/* An idle server and a stalled one look alike, so only the file can say which to assume. */
static struct tidegate_reading idle_reading(const struct source *source,
                                            struct tidegate_error *cause)
{
    const struct tidegate_value *idle = source->keys[SOURCE_IDLE];

    if (!tidegate_is_written(idle))
        error_format(cause, TIDEGATE_BAD_REQUEST,
                     "%s did not grow, so there is no mean (see the key idle)",
                     source->keys[SOURCE_PER]->text);
    return (struct tidegate_reading){tidegate_is_written(idle), idle->number};
}

static struct estimate take_mean(struct source *source, struct attempt *attempt,
                                 struct series_rules rules, const struct series_total *sums)
{
    rules.stop_at.known = false;
    struct series_total counts =
        update(source, &source->divisors, &attempt->per, &rules, attempt->cause);
    struct estimate mean = {.is_partial = sums->has_gaps || counts.has_gaps,
                            .awaits_move = counts.awaits_move};

    series_note_means(&source->series, &source->divisors, counts.growth, rules.scale);
    /* A sum that has lost its count would be divided by too little. */
    if (counts.growth > 0)
        mean.reading = (struct tidegate_reading){!counts.has_gaps || sums->count <= counts.count,
                                                 sums->growth / counts.growth * rules.scale};
    else if (counts.value > 0 || (counts.is_unsure && !counts.awaits_move))
        mean.reading = source->last_mean; /* the page may not have been refreshed */
    else if (!mean.is_partial && !counts.is_unsure)
        mean.reading = idle_reading(source, attempt->cause);
    source->last_mean = mean.reading;
    source->last_mean.known &= !mean.is_partial;
    return mean;
}

/* A quantile or a ratio is NaN when no request has ended, so the service is idle or stalled. Unless
 * the file says which to assume, the result is partial until source_explain_nan knows better. */
static struct estimate take_nan(struct source *source, struct attempt *attempt, bool heeds_demand,
                                const struct series_total *rest)
{
    const struct tidegate_value *idle = source->keys[SOURCE_IDLE];

    if (rest->has_gaps)
        return (struct estimate){{rest->count > 0, rest->value}, .is_partial = true};
    if (tidegate_is_written(idle)) {
        source->idleness = IDLENESS_ASSUMED;
        return (struct estimate){{true, rest->count ? rest->value : idle->number}};
    }
    source->if_idle = (struct tidegate_reading){heeds_demand && isfinite(rest->value), rest->value};
    error_format(attempt->cause, TIDEGATE_BAD_REQUEST, "%s NaN, which %s",
                 rest->count ? "part of the result is" : "the result is",
                 heeds_demand ? "an idle service and a stalled one both give; give the monitor a "
                                "source for demand, or set idle"
                              : "is missing for this reading, whatever the demand");
    return (struct estimate){{rest->count > 0, rest->value}, .is_partial = true};
}

static struct estimate take_series(struct source *source, struct attempt *attempt,
                                   const struct source_terms *terms,
                                   const struct series_rules *rules)
{
    struct series_total total =
        update(source, &source->series, &attempt->found, rules, attempt->cause);

    if (rules->kind == SERIES_PART_OF_MEAN)
        return take_mean(source, attempt, *rules, &total);
    if (attempt->found.nan_count)
        return take_nan(source, attempt, terms->heeds_demand, &total);
    return (struct estimate){
        {total.count > 0, total.value}, total.has_gaps || total.is_unsure, total.awaits_move};
}

static bool holds_job_back(const struct source_terms *terms, bool may_be_stopped, double value)
{
    if (terms->stop_at.known && value >= terms->stop_at.value)
        return true;
    /* Anything lower would lift a stop. */
    if (terms->stop_at.known && may_be_stopped)
        return false;
    return terms->partial_from.known && value >= terms->partial_from.value;
}

static struct tidegate_reading judge(struct source *source, const struct source_terms *terms,
                                     struct estimate estimate, struct tidegate_error *cause)
{
    double value = estimate.reading.value;

    if (estimate.reading.known && !isfinite(value))
        error_format(cause, TIDEGATE_BAD_REQUEST, "the reading is not finite");
    if (!estimate.reading.known || !isfinite(value) ||
        (estimate.is_partial && !holds_job_back(terms, !source->is_under_stop_at, value)))
        return (struct tidegate_reading){0};
    source->gave_lower_bound = estimate.is_partial;
    source->is_under_stop_at = !terms->stop_at.known || value < terms->stop_at.value;
    return estimate.reading;
}

/* For the missing readings that are no fault of the read. */
static void explain_missing(const struct attempt *attempt, const struct estimate *estimate)
{
    if (attempt->source->kind == SOURCE_PROBE)
        error_format(attempt->cause, TIDEGATE_BAD_REQUEST,
                     "no answer in %s, and that timeout is under busy or stop_at",
                     duration_format(attempt->source->timeout_ms).text);
    else if (estimate->awaits_move)
        error_format(attempt->cause, TIDEGATE_BAD_REQUEST,
                     "%s stands still, and may be cached, so it counts as idle only after %ds "
                     "(see the key fresh)",
                     attempt->found.name, COUNTER_SLOWEST_REFRESH_SECONDS);
}

struct tidegate_reading source_read(struct source *source, const struct source_terms *terms,
                                    const atomic_bool *cancelled, struct tidegate_error *cause)
{
    static bool (*const readers[SOURCE_KIND_COUNT])(struct attempt *) = {
        [SOURCE_PRESSURE] = observe_pressure,     [SOURCE_FILE] = observe_file,
        [SOURCE_COMMAND] = observe_command,       [SOURCE_PROBE] = observe_probe,
        [SOURCE_PROMETHEUS] = observe_prometheus,
    };
    struct attempt attempt = {source, source->keys, cancelled, cause};
    struct estimate estimate = {0};
    double began = monotonic_seconds();

    *cause = (struct tidegate_error){0};
    if (terms->forgets_lost_series)
        series_forget_lost(&source->series);
    bool has_read = readers[source->kind](&attempt);
    /* The source measured at some time in the read, so the middle is the least wrong. */
    source->measured_at = (began + monotonic_seconds()) / 2;
    source->is_stamped = source->if_idle.known = false;
    source->idleness = IDLENESS_NONE;
    if (has_read) {
        struct series_rules rules = rules_of(source, terms, source->measured_at);

        estimate = take_series(source, &attempt, terms, &rules);
    } else {
        series_miss(&source->series);
        series_miss(&source->divisors);
    }
    struct tidegate_reading reading = judge(source, terms, estimate, cause);
    if (!reading.known && !cause->code)
        explain_missing(&attempt, &estimate);
    arena_free(&attempt.arena);
    return reading;
}

void source_explain_nan(struct source *source, const struct source_terms *terms,
                        struct tidegate_reading demand, struct tidegate_reading *reading,
                        struct tidegate_error *cause)
{
    if (!demand.known) {
        error_format(cause, TIDEGATE_BAD_REQUEST,
                     "the query gives NaN and demand is missing, so the service may be stalled");
    } else if (demand.value > 0) {
        error_format(cause, TIDEGATE_BAD_REQUEST,
                     "the query gives NaN while demand is %.3g, so the service may be stalled",
                     demand.value);
    } else {
        *cause = (struct tidegate_error){0};
        *reading = judge(source, terms, (struct estimate){source->if_idle}, cause);
        source->idleness = IDLENESS_NO_DEMAND;
    }
}

const char *source_idleness_text(enum idleness idleness)
{
    static const char *const texts[] = {
        [IDLENESS_ASSUMED] = "NaN counts as idle, because the key idle is set",
        [IDLENESS_NO_DEMAND] = "NaN counts as idle, because demand is 0",
    };

    return texts[idleness];
}

bool source_measured_at(const struct source *source, int64_t *at)
{
    *at = (int64_t)(source->measured_at * 1000);
    return source->is_stamped || source->keys[SOURCE_FRESH]->integer;
}

struct tidegate_reading source_timed_out(const struct source *source)
{
    return (struct tidegate_reading){source->kind == SOURCE_PROBE,
                                     (double)source->timeout_ms *
                                         source->keys[SOURCE_SCALE]->number};
}

struct tidegate_reading source_abandoned(const struct source *source,
                                         const struct source_terms *terms, bool is_stopped)
{
    struct tidegate_reading reading = source_timed_out(source);

    reading.known &= holds_job_back(terms, is_stopped, reading.value);
    return reading;
}

void source_forget(struct source *source)
{
    series_free(&source->series);
    series_free(&source->divisors);
    source->last_mean.known = source->is_under_stop_at = false;
}
