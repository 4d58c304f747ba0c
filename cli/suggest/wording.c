#include "suggest/wording.h"

#include "util/number.h"

#include <stdarg.h>
#include <stdio.h>

#define CHOOSE_BY_HAND "choose busy from what your clients can tolerate."

void sentences_add(struct sentences *sentences, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (sentences->count < SENTENCES_MAX)
        vsnprintf(sentences->texts[sentences->count++], SENTENCE_BYTES, format, arguments);
    va_end(arguments);
}

const char *refusal_name(enum refusal refusal)
{
    static const char *const names[] = {
        [REFUSAL_TOO_LITTLE] = "too_little",
        [REFUSAL_JOB_RAN] = "job_ran",
        [REFUSAL_LIMIT_MOVED] = "limit_moved",
        [REFUSAL_ZERO] = "zero",
        [REFUSAL_FLAT] = "flat",
        [REFUSAL_SATURATED] = "saturated",
    };

    return names[refusal];
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void explain_refusal(const struct suggestion *found, struct sentences *why)
{
    switch (found->refusal) {
    case REFUSAL_NONE:
        break;
    case REFUSAL_TOO_LITTLE:
        sentences_add(why, "There is too little data: %zu usable minute%s, where %d are needed.",
                      found->used, plural(found->used), SUGGESTION_MINUTES_MIN);
        sentences_add(why, "Watch the signal with no job running, for a whole day if you can.");
        break;
    case REFUSAL_JOB_RAN:
    case REFUSAL_LIMIT_MOVED:
        sentences_add(why, found->refusal == REFUSAL_JOB_RAN
                               ? "A job ran nearly all of the time."
                               : "The limit kept moving, so a job was probably being paced.");
        sentences_add(why, "The signal then shows the job and the old busy, not your own load.");
        sentences_add(why, "Pause the job through a peak, or use a recording from before it ran.");
        break;
    case REFUSAL_ZERO:
        sentences_add(why,
                      "The signal stayed at 0 in %zu of %zu minutes, so it shows no ordinary "
                      "peak.",
                      found->zero, found->zero + found->used);
        sentences_add(why, "Check its source. If 0 is normal, as for a lag, " CHOOSE_BY_HAND);
        break;
    case REFUSAL_FLAT:
        sentences_add(why, "The signal is flat at %s, so it shows no ordinary peak.",
                      real_format(found->peak).text);
        sentences_add(why, "Check that its source has not frozen. If not, " CHOOSE_BY_HAND);
        break;
    case REFUSAL_SATURATED:
        sentences_add(why,
                      "The signal peaks at %s and never passes %s, which seems to be its most.",
                      real_format(found->peak).text, real_format(found->ceiling).text);
        sentences_add(why, "The server then has no room at its peak, so " CHOOSE_BY_HAND);
        break;
    }
}

static void explain_choice(const struct suggestion *found, struct sentences *why)
{
    sentences_add(why, "The ordinary peak is %s: 95%% of %s stayed at or under that level.",
                  real_format(found->peak).text,
                  found->peak_is_of_all ? "all minutes, even with a job," : "the minutes used");
    sentences_add(why,
                  "A minute's level is the 90th percentile of its readings; a typical one was "
                  "%s.",
                  real_format(found->typical).text);
    switch (found->headroom) {
    case HEADROOM_OF_RISE:
        sentences_add(
            why,
            "To leave the job room at the peak, busy adds a quarter of the rise from a quiet %s.",
            real_format(found->quiet).text);
        break;
    case HEADROOM_TENTH:
        sentences_add(why, "To leave the job room at the peak, busy adds about a tenth.");
        break;
    case HEADROOM_ONE_MORE:
        sentences_add(why, "Busy is one above the peak, because the signal moves in whole steps.");
        break;
    case HEADROOM_CEILING:
        sentences_add(
            why,
            "Busy is a quarter of the way from the peak to %s, which may be the signal's most.",
            real_format(found->ceiling).text);
        break;
    case HEADROOM_STOP_AT:
        sentences_add(why, "Busy would be above the peak, but may not pass stop_at.");
        break;
    }
    sentences_add(why, "Used: %zu of the %zu minutes with readings%s.", found->used, found->read,
                  found->job_is_unknown ? "" : ", all with no job running");
}

static void note_left_out(struct sentences *why, size_t count, const char *reason)
{
    if (count)
        sentences_add(why, "Left out: %zu minute%s %s.", count, plural(count), reason);
}

static void explain_left_out(const struct suggestion *found, struct sentences *why)
{
    char outage[80];

    note_left_out(why, found->with_job, "in which a job ran, or may have");
    note_left_out(why, found->stopped, "in which stop_at had stopped the job");
    note_left_out(why, found->zero, "in which the signal stayed at 0");
    snprintf(outage, sizeof outage, "above %.4g, taken as outages", found->outage_level);
    note_left_out(why, found->outages, outage);
}

static void warn(const struct suggestion *found, struct sentences *warnings)
{
    if (found->job_is_unknown)
        sentences_add(warnings, "Nothing says whether a job ran, because there is no `used` "
                                "reading. If one did, busy is too high.");
    if (found->hours < 24)
        sentences_add(warnings,
                      "The minutes used touch only %d of the day's 24 hours. If they miss your "
                      "peak, the job will crawl then.",
                      found->hours);
    if (found->peak_with_outages > found->outage_level)
        sentences_add(warnings,
                      "Many minutes were taken as outages. If they are ordinary, the peak is %s "
                      "and the job will crawl then.",
                      real_format(found->peak_with_outages).text);
    if (found->peak < 1.2 * found->quiet)
        sentences_add(warnings, "The level hardly changed, so nothing shows how much room the "
                                "server has. If the job is slow, raise busy in steps.");
    if (found->headroom == HEADROOM_STOP_AT)
        sentences_add(warnings, "An ordinary peak comes near stop_at. Raise that, and ask again.");
}

void suggestion_explain(const struct suggestion *found, struct sentences *why,
                        struct sentences *warnings)
{
    if (found->refusal) {
        explain_refusal(found, why);
    } else {
        explain_choice(found, why);
        warn(found, warnings);
    }
    explain_left_out(found, why);
}
