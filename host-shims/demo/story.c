#include "story.h"

#include "comparison.h"
#include "daemon.h"
#include "edits.h"
#include "failure.h"
#include "interrupt.h"
#include "screen.h"
#include "timeline.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    PACED_WAVES = 3,
    ALL_WAVES = PACED_WAVES + 2,
    PEAK_SAMPLES = 4, /* in the middle of each wave */
    INTERRUPT_CHECK_MS = 100,
};

struct story {
    struct backfill backfill;
    struct calibration speed;
    struct daemon daemon;
    int samples_shown;
    int64_t copied_shown;
    int64_t copied_at_peaks;
    struct tidegate_error *error;
};

static void count_peak_rows(struct story *story, const struct sample *sample)
{
    int into_peak = (sample->number - 1) % SAMPLES_PER_WAVE - (SAMPLES_PER_WAVE - PEAK_SAMPLES) / 2;

    if (into_peak >= 0 && into_peak < PEAK_SAMPLES)
        story->copied_at_peaks += sample->copied - story->copied_shown;
    story->copied_shown = sample->copied;
}

/* Measured, since a figure from calibration is not safe on a machine whose speed varies. */
static double paced_rate_at_peaks(const struct story *story)
{
    double peak_seconds = story->speed.load.wave_seconds * PEAK_SAMPLES / SAMPLES_PER_WAVE;

    return (double)story->copied_at_peaks / (PACED_WAVES * peak_seconds);
}

static bool show_sample(struct story *story, const struct sample *sample)
{
    double slice = story->speed.load.wave_seconds / SAMPLES_PER_WAVE;

    count_peak_rows(story, sample);
    if (sample->number % SAMPLES_PER_WAVE == 1)
        timeline_print_heading();
    timeline_print(&story->speed, ++story->samples_shown * slice, sample);
    return edits_after_sample(&story->speed, story->samples_shown, story->error);
}

/* The main thread's loop while the server runs. */
static bool follow(struct story *story, int samples)
{
    struct pollfd inputs[] = {{samples, POLLIN}, {story->daemon.changes, POLLIN}};
    struct sample sample;

    while (!interrupt_is_pending()) {
        if (poll(inputs, sizeof inputs / sizeof *inputs, INTERRUPT_CHECK_MS) <= 0)
            continue;
        daemon_notice_changes(&story->daemon);
        if (!inputs[0].revents)
            continue;
        if (read(samples, &sample, sizeof sample) != sizeof sample)
            return true;
        if (!show_sample(story, &sample))
            return false;
    }
    return failure(story->error, "interrupted");
}

static bool run_waves(struct story *story, int waves, struct outcome *outcome)
{
    struct server server = {
        .monitor = story->daemon.monitor,
        .backfill = &story->backfill,
        .shape = &story->speed.load,
        .waves = waves,
    };

    if (!server_start(&server, story->error))
        return false;
    bool followed = follow(story, server.samples[0]);
    bool served = server_finish(&server, story->error);
    *outcome = server.outcome;
    return followed && served;
}

static bool run_paced(struct story *story, struct outcome *outcome)
{
    struct tidegate_status before = daemon_status(&story->daemon);

    screen_end_line();
    screen_say(STYLE_HEADING, "Paced: the limit follows the queries' latency");
    if (!run_waves(story, PACED_WAVES, outcome))
        return false;
    struct tidegate_status after = daemon_status(&story->daemon);
    if (after.failed_reloads == before.failed_reloads)
        return failure(story->error, "the broken file was not refused");
    if (!strcmp(after.version, before.version))
        return failure(story->error, "the policy was not swapped");
    return true;
}

static bool run_fixed(struct story *story, const char *title, double rate, struct outcome *outcome)
{
    uint64_t generation = daemon_status(&story->daemon).generation;

    screen_end_line();
    screen_say(STYLE_HEADING, "%s", title);
    if (!edits_fix_limit(llround(fmax(1, rate)), story->error))
        return false;
    daemon_notice_changes(&story->daemon);
    if (daemon_status(&story->daemon).generation == generation)
        return failure(story->error, "the fixed limit was not taken");
    return run_waves(story, 1, outcome);
}

static bool check(struct story *story, const struct comparison *runs)
{
    struct backfill *backfill = &story->backfill;

    if (runs->paced.queries != PACED_WAVES * runs->low.queries ||
        runs->equal.queries != runs->low.queries)
        return failure(story->error, "the runs did not answer the same queries");
    if (!store_verify(backfill->from, backfill->to, backfill->copied, story->error))
        return false;
    screen_say(STYLE_GOOD, "Checked: all %" PRId64 " copied rows match the source.",
               backfill->copied);
    return true;
}

static bool compare(struct story *story)
{
    struct comparison runs;

    if (!run_paced(story, &runs.paced) ||
        !run_fixed(story, "Fixed low: the rate that pacing found room for at the peaks",
                   paced_rate_at_peaks(story), &runs.low) ||
        !run_fixed(story, "Fixed equal: a limit that copies as much as pacing did",
                   runs.paced.rows_per_second, &runs.equal))
        return false;
    screen_end_line();
    comparison_print(&runs);
    return check(story, &runs);
}

static bool play_on_stores(struct story *story, double seconds)
{
    struct calibration *speed = &story->speed;

    screen_say(STYLE_PLAIN,
               "A SQLite daemon answers queries while a backfill copies its rows. Queries should "
               "take under %g ms.",
               LATENCY_BOUND_MS);
    speed->load.wave_seconds = seconds / ALL_WAVES;
    if (!calibrate(speed, &story->backfill, seconds, story->error) ||
        !edits_begin(speed, story->error))
        return false;
    screen_say(STYLE_PLAIN,
               "This machine can answer %.0f queries or copy %.0f rows a second. The table has "
               "%" PRId64 " rows.",
               speed->load.capacity, speed->copy_capacity, speed->load.rows);

    bool played = daemon_open(&story->daemon, story->error) && compare(story);
    daemon_close(&story->daemon);
    return played;
}

bool story_play(double seconds, struct tidegate_error *error)
{
    struct store old_store = {0};
    struct store new_store = {0};
    struct story story = {.backfill = {&old_store, &new_store}, .error = error};
    bool played = store_open(&old_store, "old.db", error) &&
                  store_open(&new_store, "new.db", error) && play_on_stores(&story, seconds);

    store_close(&new_store);
    store_close(&old_store);
    return played;
}
