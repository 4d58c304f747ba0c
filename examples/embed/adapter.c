/* Measures the foreground, ticks the monitor and paces the job. */
#include "adapter.h"

#include "admin.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static struct tidegate *library;
static struct tidegate_monitor *monitor;
static _Atomic bool is_stopping;
static _Atomic int64_t interval_us = 100000, filled;

static struct tidegate_meter meter;
static struct tidegate_connection connections[WORKERS];
static _Atomic int64_t request_began_at[WORKERS]; /* 0 while that worker is idle */

static pthread_mutex_t pacer_lock = PTHREAD_MUTEX_INITIALIZER;
static struct tidegate_pacer pacer;

static int64_t now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* In short steps, since a resume, a reload or a stop may come during a long wait. */
static void nap(int64_t microseconds)
{
    usleep((useconds_t)(microseconds < 20000 ? microseconds : 20000));
}

static void log_line(void *unused, enum tidegate_log_level level, const char *message)
{
    (void)unused;
    (void)fprintf(stderr, "%s: %s\n", level == TIDEGATE_LOG_ERROR ? "error" : "note", message);
}

static void apply_settings(void *unused, const struct tidegate_value *group, const void *config)
{
    (void)unused, (void)config;
    interval_us = group->items[0]->integer * 1000;
}

static void publish(void *unused, void (*add)(void *, const struct tidegate_sample *), void *sink)
{
    static const struct tidegate_metric rows =
        TIDEGATE_METRIC("tidegate_server_rows_total", TIDEGATE_COUNTER, "Rows filled in.");
    struct tidegate_sample sample = {
        .size = sizeof sample, .metric = &rows, .value = (double)filled};

    (void)unused;
    add(sink, &sample);
}

bool adapter_open(const char *config_path)
{
    static const struct tidegate_setting settings[] = {
        TIDEGATE_SETTING("interval", TIDEGATE_DURATION, .preset = "100ms", .at_least = "10ms",
                         .at_most = "10s", .help = "How often the monitor ticks."),
        {0}};
    static const struct tidegate_host_group group = {
        .size = sizeof group, .name = "server", .settings = settings, .commit = apply_settings};
    const struct tidegate_options options = {sizeof options,       config_path,
                                             .host_group = &group, .log = log_line,
                                             .publish = publish,   .uses_library_clock = true};

    library = tidegate_open(&options, NULL);
    monitor = library ? tidegate_monitor_open(library, "backfill") : NULL;
    return monitor != NULL;
}

void adapter_request_began(int worker)
{
    request_began_at[worker] = now_us();
}

void adapter_request_ended(int worker)
{
    int64_t now = now_us();

    tidegate_meter_add(&meter, &connections[worker], now, now - request_began_at[worker]);
    request_began_at[worker] = 0;
}

int64_t adapter_next_batch(int64_t done, int64_t remaining)
{
    const struct tidegate_reading left = {.known = true, .value = (double)remaining};

    for (filled += done; !is_stopping; done = 0) {
        int64_t limit = 0;

        pthread_mutex_lock(&pacer_lock);
        tidegate_pacer_report(&pacer, now_us(), (double)done, left);
        /* A pause or a reload then holds from the next batch, and not from the next tick. */
        (void)tidegate_monitor_limit(monitor, TIDEGATE_NOW, &limit, NULL);
        tidegate_pacer_set_limit(&pacer, now_us(), limit);
        struct tidegate_turn turn = tidegate_pacer_ask(&pacer, now_us());
        pthread_mutex_unlock(&pacer_lock);
        if (turn.batch || !remaining)
            return turn.batch < remaining ? turn.batch : remaining;
        nap(turn.wait);
    }
    return 0;
}

static void tick(int64_t now)
{
    static struct tidegate_quota_meter quota;
    static const struct tidegate_hint fresh = {.name = "signal", .is_timed = true, .age = 0};
    struct tidegate_readings readings = {.size = sizeof readings, .hint_count = 1, .hints = &fresh};
    struct tidegate_pace pace = {.size = sizeof pace};

    /* Without these, a server that is stuck would look idle. */
    for (int worker = 0; worker < WORKERS; worker++) {
        int64_t began_at = request_began_at[worker];

        if (began_at && began_at < now)
            tidegate_meter_add_unfinished(&meter, NULL, now, now - began_at, false);
    }
    tidegate_meter_take(&meter, now, 0.99, &readings);
    readings.quota_use = tidegate_quota_meter_take(&quota, now);
    pthread_mutex_lock(&pacer_lock);
    (void)tidegate_pacer_tick(&pacer, monitor, now_us(), &readings, &pace, NULL);
    pthread_mutex_unlock(&pacer_lock);
}

/* Ticks have a thread of their own, since reloads and operators' actions wait for the disk. */
static void *keep_ticking(void *unused)
{
    for (struct tidegate_ticker ticker = {0}; !is_stopping;) {
        int64_t wait = tidegate_ticker_wait(&ticker, now_us(), interval_us);

        if (wait)
            nap(wait);
        else
            tick(now_us());
    }
    return unused;
}

bool adapter_run(void *(*job)(void *), int admin_listener, const sigset_t *signals)
{
    pthread_t ticking;
    pthread_t working;

    if (pthread_create(&ticking, NULL, keep_ticking, NULL) ||
        pthread_create(&working, NULL, job, NULL))
        return false;
    for (int caught = -1; caught < 0 || caught == SIGHUP;) {
        if (caught == SIGHUP)
            (void)tidegate_reload(library, NULL); /* a refusal is logged, and changes nothing */
        (void)tidegate_upkeep(library);
        admin_serve_one(library, admin_listener, 100);
        caught = sigtimedwait(signals, NULL, &(struct timespec){0});
    }
    is_stopping = true;
    pthread_join(ticking, NULL);
    pthread_join(working, NULL);
    tidegate_close(library);
    return true;
}
