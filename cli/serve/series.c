#include "serve/series.h"

#include "serve/counter.h"
#include "util/error.h"
#include "util/monotonic.h"
#include "util/number.h"

#include <math.h>
#include <stdlib.h>

enum {
    CLOCK_SKEW_SECONDS_MAX = 60,
    /* Any one of them keeps the stop, so more would only take memory. */
    LOST_SERIES_MAX = 1024,
};

struct series {
    struct id_link link;
    uint64_t listed_in; /* the last read that had it */
    uint64_t usable_in;
    double level; /* its own last reading */

    double stamp;
    double measured_at; /* monotonic seconds, fixed when that stamp was first seen */

    struct counter counter;
    double counted_at; /* when the counter's last sample was read */
    double counted_stamp;
    double growth;
};

struct update {
    struct series_table *table;
    const char *name;
    const struct series_rules *rules;
    struct tidegate_error *cause;
    struct series_total total;
    bool has_quiet_counter;
    bool has_known_rate;
};

/* The message is "NAME{LABELS} ", then these three. */
static void leave_out(struct update *update, const char *labels, const char *before,
                      const char *amount, const char *after)
{
    update->total.has_gaps = true;
    if (!update->cause->code)
        error_format(update->cause, TIDEGATE_BAD_REQUEST, "%s%.300s %s%s%s", update->name, labels,
                     before, amount, after);
}

static struct number_text seconds_text(double seconds)
{
    return duration_round((int64_t)fmin(seconds * 1000, 0x1p53));
}

/* False if the stamp makes the sample a missing one. */
static bool take_stamp(struct update *update, struct series *series, double stamp)
{
    double read_at = update->rules->read_at;

    if (isnan(stamp))
        return true;
    if (stamp != series->stamp) {
        double age = ((double)nanoseconds_on(CLOCK_REALTIME) / 1e6 - stamp) / 1000;

        if (age < -CLOCK_SKEW_SECONDS_MAX) {
            leave_out(update, id_of(series), "is dated ", seconds_text(-age).text,
                      " ahead of this clock (see the key timestamps)");
            return false;
        }
        series->stamp = stamp;
        series->measured_at = fmin(monotonic_seconds() - age, read_at);
    }
    double age = read_at - series->measured_at;
    if (age > 0 && age >= update->rules->stale_after) {
        leave_out(update, id_of(series), "is ", seconds_text(age).text,
                  " old, which is past stale_after (see the key timestamps)");
        return false;
    }
    update->total.is_stamped = true;
    update->total.measured_at = fmin(update->total.measured_at, series->measured_at);
    return true;
}

static void add(struct update *update, double level)
{
    struct series_total *total = &update->total;

    total->value = update->rules->takes_max ? fmax(total->value, level) : total->value + level;
    total->count++;
}

static enum counter_step count(struct update *update, struct series *series,
                               const struct observation *seen)
{
    const struct series_rules *rules = update->rules;
    bool stamp_has_moved = seen->stamp > series->counted_stamp;
    const struct counter_sample sample = {
        .value = seen->value,
        .seconds = stamp_has_moved ? (seen->stamp - series->counted_stamp) / 1000
                                   : rules->read_at - series->counted_at,
        .is_live = rules->is_live,
        .is_stamped = !isnan(seen->stamp),
        .follows_gap = series->usable_in + 1 != update->table->reads,
    };

    /* A counter that has not been sampled again has not stood still. */
    if (seen->stamp == series->counted_stamp && seen->value == series->counter.value)
        return COUNTER_CONTINUED;
    double growth = seen->value - series->counter.value;
    enum counter_step step = counter_take(&series->counter, &sample);
    series->growth = step == COUNTER_CONTINUED ? growth : 0;
    series->counted_at = rules->read_at;
    series->counted_stamp = seen->stamp;
    return step;
}

static void take_counter(struct update *update, struct series *series,
                         const struct observation *seen)
{
    enum counter_step step = count(update, series, seen);
    enum counter_certainty certainty = series->counter.certainty;
    double rate = series->counter.rate * update->rules->scale;

    if (step == COUNTER_FELL)
        leave_out(update, seen->labels, "fell, so the counter was reset", "", "");
    if (step != COUNTER_CONTINUED) {
        update->total.has_gaps = true;
        return;
    }
    add(update, rate);
    update->total.growth += series->growth;
    update->total.is_unsure |= certainty == COUNTER_UNKNOWN || certainty == COUNTER_AT_LEAST;
    update->has_quiet_counter |= certainty == COUNTER_QUIET;
    update->total.awaits_move |=
        certainty == COUNTER_QUIET && series->counter.still_samples == COUNTER_LONG_STILL_SAMPLES;
    update->has_known_rate |= certainty == COUNTER_KNOWN;
    if (update->rules->kind == SERIES_RATE)
        series->level = certainty == COUNTER_KNOWN ? rate : fmax(series->level, rate);
}

static struct series *series_labelled(struct series_table *table, const char *labels)
{
    struct series *series = id_find(&table->by_labels, labels);

    if (series)
        return series;
    series = id_create(&table->by_labels, sizeof *series, labels);
    if (series)
        series->stamp = series->counted_stamp = NAN;
    return series;
}

static void take(struct update *update, const struct observation *seen)
{
    struct series *series = series_labelled(update->table, seen->labels);
    bool is_gauge = update->rules->kind == SERIES_GAUGE;
    double level = seen->value * update->rules->scale;

    if (!series) {
        leave_out(update, seen->labels, "cannot be kept: out of memory", "", "");
        return;
    }
    bool is_repeated = series->listed_in == update->table->reads;
    series->listed_in = update->table->reads;
    if (is_repeated)
        leave_out(update, seen->labels, "is listed twice", "", "");
    else
        series->growth = 0;
    if (isnan(level) || (is_repeated && !is_gauge) || !take_stamp(update, series, seen->stamp))
        return;

    if (!is_gauge) {
        take_counter(update, series, seen);
    } else if (series->usable_in != update->table->reads) {
        series->level = level;
        add(update, level);
    } else {
        /* Either listing may be the true one. */
        series->level = fmax(series->level, level);
        update->total.value = fmax(update->total.value, level);
    }
    series->usable_in = update->table->reads;
}

static void forget(struct series_table *table, struct series *series)
{
    id_remove(&table->by_labels, series);
    free(series);
}

/* Forgets the series that this read did not list, except those that were at `stop_at`. Each of
 * those leaves a gap in the total, so the stop holds: a replica that is far behind and then stops
 * reporting has not caught up. */
static void sweep(struct update *update)
{
    struct tidegate_reading stop_at = update->rules->stop_at;
    size_t lost = 0;

    EACH_ID (struct series, series, &update->table->by_labels) {
        if (series->listed_in == update->table->reads)
            continue;
        if (stop_at.known && series->level >= stop_at.value && lost++ < LOST_SERIES_MAX)
            leave_out(update, id_of(series), "has vanished at ", real_round(series->level).text,
                      ", so the stop lasts until it returns, or a resume or reload");
        else
            forget(update->table, series);
    }
}

struct series_total series_update(struct series_table *table, const struct observations *seen,
                                  const struct series_rules *rules, struct tidegate_error *cause)
{
    struct update update = {table, seen->name, rules, cause,
                            .total = {.has_gaps = seen->is_partial, .measured_at = rules->read_at}};

    table->reads++;
    for (const struct observation *each = seen->list; each; each = each->next)
        take(&update, each);
    sweep(&update);
    /* Beside a counter whose rate is known, one that stands still is idle: the page is renewed. */
    update.total.is_unsure |= update.has_quiet_counter && !update.has_known_rate;
    return update.total;
}

void series_miss(struct series_table *table)
{
    table->reads++;
}

void series_note_means(struct series_table *sums, const struct series_table *counts,
                       double all_counts_growth, double scale)
{
    EACH_ID (struct series, sum, &sums->by_labels) {
        const struct series *own_count = id_find(&counts->by_labels, id_of(sum));
        double divisor = own_count ? own_count->growth : all_counts_growth;

        if (sum->usable_in == sums->reads && divisor > 0)
            sum->level = sum->growth / divisor * scale;
    }
}

void series_forget_lost(struct series_table *table)
{
    EACH_ID (struct series, series, &table->by_labels)
        if (series->listed_in != table->reads)
            forget(table, series);
}

void series_free(struct series_table *table)
{
    id_table_free(&table->by_labels);
    table->reads = 0;
}
