#include "monitor/profile.h"

#include "monitor/arithmetic.h"
#include "monitor/tuning.h"

double profile_level(double share_of_busy)
{
    return quick_log((share_of_busy + LEVEL_OFFSET) / (1 + LEVEL_OFFSET));
}

struct profile profile_start(double level)
{
    return (struct profile){
        .last = level, .mean = level, .step = FIRST_STEP, .swing = FIRST_SWING, .truth = level};
}

double profile_noise(const struct profile *profile)
{
    return profile->step + LEAST_STEP;
}

/* A prompt signal under feedback is left with noise alone: each sample is as far from the last as
 * from the mean, and errors do not last. A backlog or a long average moves in small steps through
 * wide swings, and its errors last. Either sign is enough, since noise can hide the first. */
static double apparent_inertia(const struct profile *profile)
{
    double noise = profile_noise(profile);
    double smoothness = (profile->swing + LEAST_STEP) / (PROMPT_SWING * noise);
    double persistence = profile->offset / (PROMPT_OFFSET * noise);

    return larger(smoothness > 1 ? SWING_INERTIA * quick_log(smoothness) : 0,
                  persistence > 1 ? OFFSET_INERTIA * quick_log(persistence) : 0);
}

void profile_measure(struct profile *profile, double level, struct news news, bool is_typical)
{
    if (is_typical) {
        profile->samples += news.weight;
        double rate = news.weight * SWING_RATE;

        blend(&profile->step, fabs(level - profile->last), rate);
        blend(&profile->swing, fabs(level - profile->mean), rate);
        blend(&profile->mean, level, news.weight * MEAN_RATE);
    }
    profile->last = level;
    blend(&profile->inertia, apparent_inertia(profile),
          news.weight * larger(INERTIA_RATE, 1 / (1 + profile->samples)));
}

void profile_note_error(struct profile *profile, double error, struct news news)
{
    blend(&profile->error, clamp(error, -1, 1), news.weight * ERROR_RATE);
    blend(&profile->offset, fabs(profile->error),
          news.weight * OFFSET_RATE * (1 + OFFSET_RATE_PERIOD * news.slowness));
}

/* A signal that is slow or seldom read has been averaged already. */
void profile_note_harm(struct profile *profile, double level, double share_of_busy,
                       struct news news, bool is_ours)
{
    blend(&profile->truth, level,
          news.weight * TRUTH_RATE * (1 + news.slowness + TRUTH_RATE_INERTIA * profile->inertia));
    blend(&profile->harm, profile->truth > 0 && is_ours, HARM_RATE);
    blend(&profile->spikes, share_of_busy > SPIKE && is_ours && news.period < 2, SPIKE_RATE);
}
