#include "run/sampler.h"

#include "serve/task.h"
#include "util/error.h"
#include "util/monotonic.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* In microseconds. A read gets this long past its timeout to say why it failed. */
    GRACE = 500000,
    /* A counter needs a second sample, which the start of the job should not wait long for. */
    LONGEST_FIRST_GAP = 1000000,
    /* Just often enough for each tick to have a probe. */
    SPARING_GAP = 75000,
};

static void merge(struct sampler *sampler, const struct sample *next)
{
    struct sample *kept = &sampler->sample;

    if (next->reading.known &&
        (!kept->reading.known || next->reading.value >= kept->reading.value)) {
        kept->reading = next->reading;
        kept->is_lower_bound = next->is_lower_bound;
        kept->is_timed = next->is_timed;
        kept->measured_at = next->measured_at;
    }
    if (next->fault.code)
        kept->fault = next->fault;
    kept->demand = next->demand;
    kept->has_gaps |= !next->reading.known;
    sampler->has_news = true;
}

/* Evenly spaced probes could keep step with a CPU quota's period, and never meet its stalls. */
static int64_t gap_after(const struct sampler *sampler, const struct sample *last,
                         unsigned short seed[3])
{
    bool is_sparing =
        sampler->is_sparing && !tidegate_is_written(sampler->source->keys[SOURCE_INTERVAL]);
    int64_t probe_gap = MAX(sampler->interval, is_sparing ? SPARING_GAP : 0);

    if (sampler->source->kind == SOURCE_PROBE)
        return (int64_t)((double)probe_gap * (0.75 + erand48(seed) / 2));
    if (sampler->reads == 1 && !last->reading.known)
        return MIN(sampler->interval, LONGEST_FIRST_GAP);
    return sampler->interval;
}

static void read_sample(struct sampler *sampler, struct sample *sample)
{
    const struct source_terms demand_terms = {.stale_after = sampler->terms.stale_after};
    const atomic_bool *cancelled = &sampler->state->is_closing;
    struct source *source = sampler->source;
    struct tidegate_error demand_fault = {0};

    sample->reading = source_read(source, &sampler->terms, cancelled, &sample->fault);
    if (sampler->demand)
        sample->demand = source_read(sampler->demand, &demand_terms, cancelled, &demand_fault);
    if (source->if_idle.known && sampler->demand)
        source_explain_nan(source, &sampler->terms, sample->demand, &sample->reading,
                           &sample->fault);
    else if (source->if_idle.known)
        error_format(&sample->fault, TIDEGATE_BAD_REQUEST,
                     "the query gives NaN, as both an idle service and a stalled one do; "
                     "give --demand or --idle");
    /* A mistake in --demand must show at the start, and not in the first idle hour. */
    if (demand_fault.code && (!sampler->reads || source->if_idle.known)) {
        sample->reading.known = false;
        error_format(&sample->fault, TIDEGATE_BAD_REQUEST, "--demand: %s", demand_fault.message);
    }
    sample->is_lower_bound = source->gave_lower_bound;
    sample->is_timed = source_measured_at(source, &sample->measured_at);
}

static void *keep_reading(void *context)
{
    struct sampler *sampler = context;
    struct pacing_state *state = sampler->state;
    unsigned short seed[3] = {0, (unsigned short)monotonic_us(), 1};
    int64_t due = 0;

    pthread_mutex_lock(&state->lock);
    while (pacing_sleep(state, due)) {
        struct sample sample = {0};

        sampler->read_began = sampler->next_bound_at = monotonic_us();
        pthread_mutex_unlock(&state->lock);
        read_sample(sampler, &sample);
        pthread_mutex_lock(&state->lock);
        merge(sampler, &sample);
        sampler->reads++;
        due = sampler->read_began + gap_after(sampler, &sample, seed);
        sampler->read_began = 0;
        pthread_cond_broadcast(&state->changed);
    }
    pthread_mutex_unlock(&state->lock);
    return NULL;
}

int sampler_start(struct sampler *sampler)
{
    return pacing_spawn(sampler->state, keep_reading, sampler);
}

static void note_read_in_progress(struct sampler *sampler, int64_t now)
{
    const struct source *source = sampler->source;
    int64_t waited = now - sampler->read_began;
    double bound = (double)waited / 1000 * source->keys[SOURCE_SCALE]->number;

    if (!sampler->read_began || now < sampler->next_bound_at)
        return;
    /* The first read is awaited to its end, to tell a slow service from a wrong address. */
    if (source->kind == SOURCE_PROBE && sampler->reads &&
        bound >= sampler->terms.partial_from.value)
        merge(sampler,
              &(struct sample){.reading = {true, bound}, .is_lower_bound = true, .is_timed = true});
    else if (waited > source->timeout_ms * (sampler->demand ? 2000 : 1000) + GRACE)
        merge(sampler, &(struct sample){.fault = task_stuck(source->timeout_ms)});
    else
        return;
    sampler->next_bound_at = now + sampler->interval;
}

bool sampler_take(struct sampler *sampler, int64_t now, struct sample *sample)
{
    note_read_in_progress(sampler, now);
    if (!sampler->has_news)
        return false;
    *sample = sampler->sample;
    /* The reads that worked can show overload, but not that there is room. */
    sample->is_lower_bound |= sample->has_gaps;
    if (sample->has_gaps && sample->reading.value < sampler->terms.partial_from.value)
        sample->reading.known = false;
    sampler->sample = (struct sample){0};
    sampler->has_news = false;
    return true;
}
