/* Dividing a counter's growth by the time between two reads is wrong in two common cases.
 *
 * An exporter that cannot reach its server may report 0, and then the true total again. That looks
 * like a reset and a vast leap. So the step that regains the value from before a fall is no growth,
 * and neither is a step from a 0 that has not lasted.
 *
 * A page may be refreshed more slowly than it is read. The counter then stands still, and gains a
 * whole period's growth in one read. So growth is divided by the time between moves, and the rate
 * is repeated until the next move is overdue. A move is seen up to one read late, so a counter that
 * moves in steps is measured over several reads. One that moves at every read may take in two
 * refreshes at once, so it is averaged over the last three. Where a refresh cannot be told from a
 * burst, the rate is only a lower bound. */
#include "serve/counter.h"

#include <math.h>

enum {
    /* A live counter that has fallen to 0 is idle, not misread, after the sooner of these. */
    ZERO_SAMPLES = COUNTER_LONG_STILL_SAMPLES,
    ZERO_SECONDS = 60,
    STEPPING_MOVES = 5,
};

static const double pauses_until_overdue = 2.5;
/* A window of this many reads puts a rate within about a quarter of the truth. */
static const double window_per_doubt = 3.5;
static const double nearly_three = 2.5;
/* Growth this much faster than the last rate is more than a move that was seen late. */
static const double clear_rise = 1.5;

static void open_window(struct counter *counter, double doubt)
{
    counter->window.is_open = true;
    counter->window.growth = counter->window.seconds = 0;
    counter->window.doubt = doubt;
}

static void begin(struct counter *counter, const struct counter_sample *sample, double peak)
{
    *counter = (struct counter){.has_value = true, .value = sample->value, .peak = peak};
    /* Any other value may have been cached for an unknown time. */
    counter->window.is_open = sample->is_live || sample->is_stamped;
}

static bool is_overdue(const struct counter *counter, const struct counter_sample *sample)
{
    bool may_be_fault = counter->value == 0 && counter->peak > 0;

    if (sample->is_live)
        return !may_be_fault || counter->still_samples >= ZERO_SAMPLES ||
               counter->still_for >= ZERO_SECONDS;
    if (counter->certainty <= COUNTER_QUIET)
        return counter->still_for >= COUNTER_SLOWEST_REFRESH_SECONDS;
    return counter->still_for >=
           fmin(pauses_until_overdue * counter->usual_pause, COUNTER_SLOWEST_REFRESH_SECONDS);
}

static void stand_still(struct counter *counter, const struct counter_sample *sample)
{
    counter->still_samples += counter->still_samples < COUNTER_LONG_STILL_SAMPLES;
    counter->still_for += sample->seconds;
    counter->window.seconds += sample->seconds;
    counter->stepping = STEPPING_MOVES;
    if (!counter->has_moved)
        counter->window.is_open =
            sample->is_live || counter->still_for >= COUNTER_SLOWEST_REFRESH_SECONDS;

    counter->is_idle |= is_overdue(counter, sample);
    if (counter->is_idle) {
        counter->certainty = COUNTER_KNOWN;
        counter->rate = counter->window.growth = 0;
        counter->window.seconds = sample->is_live ? 0 : counter->still_for;
    } else if (counter->has_woken) {
        counter->certainty = COUNTER_KNOWN;
    } else if (counter->certainty == COUNTER_UNKNOWN) {
        counter->certainty = COUNTER_QUIET;
    }
    counter->has_woken = false;
}

/* The window's rate, with the windows before it if it is shorter than three reads. */
static double recent_rate(const struct counter *counter, const struct counter_sample *sample)
{
    struct counter_span span = {counter->window.growth, counter->window.seconds};
    double enough = sample->is_live || sample->is_stamped ? 0 : nearly_three * sample->seconds;

    for (int index = 0; index < COUNTER_EARLIER_WINDOWS && span.seconds < enough; index++) {
        span.growth += counter->earlier[index].growth;
        span.seconds += counter->earlier[index].seconds;
    }
    return span.growth / span.seconds;
}

static void close_window(struct counter *counter)
{
    counter->earlier[1] = counter->earlier[0];
    counter->earlier[0] = (struct counter_span){counter->window.growth, counter->window.seconds};
    if (counter->has_woken)
        counter->earlier[0] = counter->earlier[1] = (struct counter_span){0};
}

static void measure(struct counter *counter, const struct counter_sample *sample)
{
    double seconds = counter->window.seconds;
    double least = counter->window.growth / (seconds + counter->window.doubt);

    if (sample->is_live || !counter->stepping ||
        seconds >= window_per_doubt * counter->window.doubt) {
        /* An average over a long silence would hide a burst that has just begun. */
        counter->has_woken = sample->follows_gap || (counter->is_idle && !sample->is_live);
        counter->certainty = counter->has_woken ? COUNTER_AT_LEAST : COUNTER_KNOWN;
        counter->rate = fmax(recent_rate(counter, sample), least);
        close_window(counter);
        open_window(counter, sample->seconds);
    } else if (counter->certainty != COUNTER_KNOWN || least > clear_rise * counter->rate) {
        counter->certainty = COUNTER_AT_LEAST;
        counter->rate = least;
    }
}

static void move(struct counter *counter, const struct counter_sample *sample)
{
    counter->window.growth += sample->value - counter->value;
    counter->window.seconds += sample->seconds;
    counter->has_woken = false;
    if (counter->window.is_open) {
        measure(counter, sample);
    } else {
        counter->certainty = COUNTER_UNKNOWN;
        open_window(counter, sample->seconds);
    }
    counter->value = sample->value;
    counter->usual_pause = fmax(counter->still_for + sample->seconds, counter->usual_pause / 2);
    counter->stepping -= counter->stepping > 0;
    counter->still_samples = 0;
    counter->still_for = 0;
    counter->has_moved = true;
    counter->is_idle = false;
}

enum counter_step counter_take(struct counter *counter, const struct counter_sample *sample)
{
    bool regains_peak = counter->peak > 0 && sample->value >= counter->peak;
    bool leaves_zero = counter->value == 0 && sample->value > 0 && !counter->is_idle;

    if (sample->value < counter->value) {
        begin(counter, sample, fmax(counter->value, counter->has_moved ? 0 : counter->peak));
        return COUNTER_FELL;
    }
    if (!counter->has_value || regains_peak || leaves_zero) {
        begin(counter, sample, regains_peak ? 0 : counter->peak);
        return COUNTER_BEGAN;
    }
    if (sample->value == counter->value)
        stand_still(counter, sample);
    else
        move(counter, sample);
    return COUNTER_CONTINUED;
}
