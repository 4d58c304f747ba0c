#include "lag_series.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *const course_names[] = {"flat",        "growing",      "stalls after 2",
                                    "closes in 4", "closes in 16", "rises, closes in 8"};
const char *const noise_names[] = {"white", "uniform", "AR(1)",    "sawtooth",
                                   "sine",  "spikes",  "staircase"};

enum {
    CALLS_PER_WINDOW_MIN = 12,
    WINDOWS_MAX = 30,
    STALL_AT = 2,
};

static const double first_lag = 1e8;

/* Times are in windows, and lags in first lags. */
struct player {
    struct series series;
    unsigned short generator[3];
    int minutes;
    int64_t interval_ms;
    double step;
    double period;
    double phase;
    double wander;
    bool has_blips;
    bool has_spells;
};

static double draw(struct player *player)
{
    return erand48(player->generator);
}

static double draw_normal(struct player *player)
{
    double radius = sqrt(-2 * log(1 - draw(player)));

    return radius * cos(2 * M_PI * draw(player));
}

static struct player cast(struct series series)
{
    static const int minutes[] = {1, 5, 15, 60};
    static const int seconds[] = {1, 5, 15, 60, 180};
    struct player player = {.series = series};
    uint64_t mixed = (series.seed + UINT64_C(1)) * UINT64_C(0x9e3779b97f4a7c15);

    for (int word = 0; word < 3; word++)
        player.generator[word] = (unsigned short)(mixed >> (16 * word + 16));
    do {
        player.minutes = minutes[(int)(draw(&player) * 4)];
        player.interval_ms = INT64_C(1000) * seconds[(int)(draw(&player) * 5)];
        player.step = (double)player.interval_ms / (player.minutes * 60e3);
    } while (player.step > 1.0 / CALLS_PER_WINDOW_MIN);
    player.period = fmax(0.05 + 0.45 * draw(&player), 2.3 * player.step);
    player.phase = draw(&player);
    player.wander = draw_normal(&player);
    player.has_blips = draw(&player) < 0.3;
    player.has_spells = draw(&player) < 0.3;
    return player;
}

static double course_at(enum course course, double time)
{
    switch (course) {
    case GROWING:
        return 1 + time / 4;
    case STALLING:
        return 1 + fmax(STALL_AT - time, 0) / 4;
    case CLOSING_FAST:
        return 1 - time / 4;
    case CLOSING_SLOWLY:
        return 1 - time / 16;
    case RISING_FIRST:
        return fmin(0.9 + time / 3, 1 - (time - 0.3) / 8);
    default:
        return 1;
    }
}

static double lag_at(struct player *player, double time)
{
    double amplitude = player->series.amplitude;
    double turn = fmod(time / player->period + player->phase, 1);
    double lag = course_at(player->series.course, time);
    double memory = exp(-player->step / (player->period / 5));

    switch (player->series.noise) {
    case WHITE:
        return lag + amplitude * draw_normal(player) / 2;
    case UNIFORM:
        return lag + amplitude * (2 * draw(player) - 1);
    case WANDERING:
        player->wander = memory * player->wander + sqrt(1 - memory * memory) * draw_normal(player);
        return lag + amplitude * player->wander / 2;
    case SAWTOOTH:
        return lag + amplitude * (2 * turn - 1);
    case SINE:
        return lag + amplitude * sin(2 * M_PI * turn);
    case SPIKES:
        return lag + amplitude * (draw(player) < 0.03 ? 4 : draw(player) / 5);
    default:
        return course_at(player->series.course, time - turn * player->period);
    }
}

/* Noise alone never opens the gate, so each series is judged along its whole course. */
static int ask(struct tidegate_gate *gate, struct tidegate_cutover cutover, int64_t now, double lag,
               struct tidegate_verdict *verdict)
{
    const struct tidegate_position reference = {TIDEGATE_AT, .frontier = INT64_C(1) << 40};
    const struct tidegate_position target = {
        TIDEGATE_AT,
        .frontier = isnan(lag) ? -1 : reference.frontier - llround(fmax(lag, 0.001) * first_lag),
    };
    const struct tidegate_replica replicas[] = {{"old", TIDEGATE_OUTGOING, 0, &reference},
                                                {"new", TIDEGATE_TARGET, 0, &target}};

    cutover.replicas = replicas;
    cutover.replica_count = 2;
    cutover.collection_count = 1;
    return tidegate_cutover_decide(gate, now, &cutover, verdict, NULL);
}

static double play(struct player *player, struct tidegate_gate *gate, const char *id)
{
    struct tidegate_cutover cutover = {.size = sizeof cutover, .id = id};
    struct tidegate_verdict verdict = {.size = sizeof verdict};
    double time = 0;    /* stands still while the target is throttled */
    double setback = 0; /* what throttling has added to the lag */
    double counted = 0;
    bool last_counted = false;

    for (int64_t call = 0; time < WINDOWS_MAX && course_at(player->series.course, time) > 0;
         call++) {
        double wall = (double)call * player->step;
        bool is_blip = player->has_blips && draw(player) < 0.03;

        cutover.throttled = player->has_spells && fmod(wall + player->phase, 1.7) > 1.4;
        *(cutover.throttled ? &setback : &time) += player->step;
        double lag = lag_at(player, time) + setback / 10;
        if (ask(gate, cutover, call * player->interval_ms, is_blip ? NAN : lag, &verdict))
            return NAN;
        bool counts = !is_blip && !cutover.throttled;
        bool has_stalled = player->series.course != STALLING || time > STALL_AT;
        counted += counts && last_counted && has_stalled ? player->step : 0;
        last_counted = counts;
        if (verdict.ruling != TIDEGATE_CUTOVER_HOLD)
            return verdict.reason == TIDEGATE_CUTOVER_NOT_CONVERGING ? counted : NAN;
    }
    return INFINITY;
}

double series_play(struct tidegate *library, struct series series)
{
    struct player player = cast(series);
    char name[16];
    char id[64];

    snprintf(name, sizeof name, "w%d", player.minutes);
    snprintf(id, sizeof id, "%u %u %g %u", series.course, series.noise, series.amplitude,
             series.seed);
    struct tidegate_gate *gate = tidegate_gate_open(library, name);
    double windows = gate ? play(&player, gate, id) : NAN;
    tidegate_gate_close(gate);
    return windows;
}
