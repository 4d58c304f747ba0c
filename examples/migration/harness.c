#include "harness.h"

#include "edits.h"
#include "failure.h"
#include "interrupt.h"
#include "timeline.h"

#include <poll.h>

enum {
    INTERRUPT_CHECK_MS = 100
};

static bool show_sample(struct harness *harness, const struct sample *sample)
{
    double slice = harness->speed.load.wave_seconds / SAMPLES_PER_WAVE;
    int into_wave = (sample->number - 1) % SAMPLES_PER_WAVE;

    if (harness->config.is_adaptive && into_wave / (SAMPLES_PER_WAVE / 3) == 1)
        harness->copied_at_peaks += sample->copied - harness->copied_shown;
    harness->copied_shown = sample->copied;
    if (!into_wave)
        timeline_print_heading();
    timeline_print(&harness->speed, ++harness->samples_shown * slice, sample);
    return edits_after_sample(&harness->config, harness->samples_shown, harness->error);
}

static bool follow(struct harness *harness, struct feed *feed)
{
    struct pollfd inputs[] = {{feed->ends[0], POLLIN}, {harness->daemon.changes, POLLIN}};
    struct message message;

    while (!interrupt_is_pending()) {
        if (poll(inputs, sizeof inputs / sizeof *inputs, INTERRUPT_CHECK_MS) <= 0)
            continue;
        daemon_notice_changes(&harness->daemon);
        if (!inputs[0].revents)
            continue;
        if (!feed_read(feed, &message))
            return true;
        if (!message.sample.number)
            screen_say(message.style, "%s", message.text);
        else if (!show_sample(harness, &message.sample))
            return false;
    }
    return failure(harness->error, "interrupted");
}

static bool run_server(struct harness *harness, struct server *server)
{
    server->samples_per_wave = SAMPLES_PER_WAVE;
    server->daemon = &harness->daemon;
    server->stores = harness->stores;
    server->backfill = &harness->backfill;
    server->expected = &harness->expected;
    server->shape = &harness->speed.load;
    if (!server_start(server, harness->error))
        return false;
    bool followed = follow(harness, &server->feed);
    return server_finish(server, harness->error) && followed;
}

bool harness_run(struct harness *harness, int waves, struct outcome *outcome)
{
    struct server server = {.waves = waves};
    bool ran = run_server(harness, &server);

    *outcome = server.outcomes[0];
    return ran;
}

bool harness_run_twice(struct harness *harness, int waves, struct outcome *first,
                       struct outcome *second)
{
    struct server server = {.waves = 2 * waves, .split_after = waves};
    bool ran = run_server(harness, &server);

    *first = server.outcomes[0];
    *second = server.outcomes[1];
    return ran;
}

bool harness_take_edit(struct harness *harness)
{
    uint64_t generation = daemon_status(&harness->daemon).generation;

    daemon_notice_changes(&harness->daemon);
    return daemon_status(&harness->daemon).generation > generation ||
           failure(harness->error, "the edited file was not taken");
}
