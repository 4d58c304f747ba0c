#include "stage.h"

#include "edits.h"
#include "failure.h"
#include "interrupt.h"
#include "timeline.h"

#include <poll.h>

enum {
    INTERRUPT_CHECK_MS = 100
};

static bool show_sample(struct stage *stage, const struct sample *sample)
{
    double slice = stage->speed.load.wave_seconds / SAMPLES_PER_WAVE;
    int into_wave = (sample->number - 1) % SAMPLES_PER_WAVE;

    if (stage->config.is_adaptive && into_wave / (SAMPLES_PER_WAVE / 3) == 1)
        stage->copied_at_peaks += sample->copied - stage->copied_shown;
    stage->copied_shown = sample->copied;
    if (!into_wave)
        timeline_print_heading();
    timeline_print(&stage->speed, ++stage->samples_shown * slice, sample);
    return edits_after_sample(&stage->config, stage->samples_shown, stage->error);
}

static bool follow(struct stage *stage, struct feed *feed)
{
    struct pollfd inputs[] = {{feed->ends[0], POLLIN}, {stage->daemon.changes, POLLIN}};
    struct news news;

    while (!interrupt_is_pending()) {
        if (poll(inputs, sizeof inputs / sizeof *inputs, INTERRUPT_CHECK_MS) <= 0)
            continue;
        daemon_notice_changes(&stage->daemon);
        if (!inputs[0].revents)
            continue;
        if (!feed_read(feed, &news))
            return true;
        if (!news.sample.number)
            screen_say(news.style, "%s", news.text);
        else if (!show_sample(stage, &news.sample))
            return false;
    }
    return failure(stage->error, "interrupted");
}

static bool run_server(struct stage *stage, struct server *server)
{
    server->daemon = &stage->daemon;
    server->stores = stage->stores;
    server->backfill = &stage->backfill;
    server->ledger = &stage->ledger;
    server->shape = &stage->speed.load;
    if (!server_start(server, stage->error))
        return false;
    bool followed = follow(stage, &server->feed);
    return server_finish(server, stage->error) && followed;
}

bool stage_run(struct stage *stage, int waves, struct outcome *outcome)
{
    struct server server = {.waves = waves};
    bool ran = run_server(stage, &server);

    *outcome = server.outcomes[0];
    return ran;
}

bool stage_run_twice(struct stage *stage, int waves, struct outcome *first, struct outcome *second)
{
    struct server server = {.waves = 2 * waves, .split_after = waves};
    bool ran = run_server(stage, &server);

    *first = server.outcomes[0];
    *second = server.outcomes[1];
    return ran;
}

bool stage_take_edit(struct stage *stage)
{
    uint64_t generation = daemon_status(&stage->daemon).generation;

    daemon_notice_changes(&stage->daemon);
    return daemon_status(&stage->daemon).generation > generation ||
           failure(stage->error, "the edited file was not taken");
}
