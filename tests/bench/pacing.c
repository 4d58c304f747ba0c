/* `./run bench pacing`: `adaptive` and tuned baselines, in closed loop on model servers. */
#include "bench.h"
#include "simulate/model/baselines.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    SEEDS = 5,
    ADAPTIVE = BASELINE_COUNT,
    CANDIDATE_COUNT,
};

struct setting {
    const char *name;
    const char *scenario;
    double busy;
    struct server_scale scale;
};

static const struct setting usual = {.busy = 50, .scale = {25000, 100, 20000}};
static const struct setting other_scales[] = {
    {"tiny", "daily", 0.02, {30, 1, 24}},
    {"huge", "daily", 2e6, {5e10, 1000000, 40000000000}},
    {"loose-ceiling", "shifts", 50, {25000, 100, 2000000}},
};

/* Means over the runs so far, but for the worst harm. */
struct tally {
    int runs;
    struct score means[CANDIDATE_COUNT];
    double worst_harm; /* of adaptive */
    double best_baseline;
    int over_budget; /* runs of adaptive */
};

static struct score score_adaptive(double busy, const struct run *run)
{
    struct server server = {run->scenario, run->scale};
    struct tidegate_monitor_status status = {.size = sizeof status};
    char text[256];

    snprintf(text, sizeof text,
             "plugin = \"adaptive\"; monitors = { job = { enabled = true; busy = %f;"
             "min_limit = %" PRId64 "; max_limit = %" PRId64 "; }; };",
             busy, run->scale.min_limit, run->scale.max_limit);
    struct bench_file file = bench_file_of(text);
    struct tidegate *library = bench_open(file.path);
    struct tidegate_monitor *monitor = tidegate_monitor_open(library, "job");
    unlink(file.path);
    bench_require(monitor && !tidegate_monitor_status(monitor, 0, &status, NULL), "a status");

    struct tidegate_pace pace = {.size = sizeof pace, .limit = status.limit};
    for (int64_t tick = 0; tick < SCENARIO_TICKS; tick++) {
        server_run(&server, &run->conditions[tick], pace.limit);
        struct tidegate_readings readings = server_readings(&server, busy);
        bench_require(!tidegate_monitor_tick(monitor, 1000 * tick, &readings, &pace, NULL),
                      "a tick");
    }
    tidegate_close(library);
    return (struct score){server_share(&server), server_harm(&server)};
}

static void count(struct tally *tally, const struct score *scores)
{
    double best_baseline = 0;

    tally->runs++;
    for (int candidate = 0; candidate < CANDIDATE_COUNT; candidate++) {
        struct score *mean = &tally->means[candidate];

        mean->share += (scores[candidate].share - mean->share) / tally->runs;
        mean->harm += (scores[candidate].harm - mean->harm) / tally->runs;
        if (candidate < BASELINE_COUNT)
            best_baseline = MAX(best_baseline, scores[candidate].share);
    }
    tally->best_baseline += (best_baseline - tally->best_baseline) / tally->runs;
    tally->worst_harm = MAX(tally->worst_harm, scores[ADAPTIVE].harm);
    tally->over_budget += scores[ADAPTIVE].harm > HARM_BUDGET;
}

static void print_row(const char *name, const struct tally *tally)
{
    printf("%-14s", name);
    for (int baseline = 0; baseline < BASELINE_COUNT; baseline++)
        printf(" %9.2f", tally->means[baseline].share);
    printf(" %9.2f %5.1f%% %5.1f%%\n", tally->means[ADAPTIVE].share,
           100 * tally->means[ADAPTIVE].harm, 100 * tally->worst_harm);
}

static void run_setting(const struct setting *setting, struct tally *total)
{
    static struct conditions conditions[SCENARIO_TICKS];
    const struct run run = {scenario_find(setting->scenario), setting->scale, conditions,
                            SCENARIO_TICKS};
    struct tally tally = {0};

    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        struct environment environment = environment_start(run.scenario, seed);
        struct score scores[CANDIDATE_COUNT];

        for (int tick = 0; tick < SCENARIO_TICKS; tick++)
            conditions[tick] = environment_next(&environment);
        for (enum baseline_kind baseline = 0; baseline < BASELINE_COUNT; baseline++)
            scores[baseline] = baseline_best(baseline, &run).score;
        scores[ADAPTIVE] = score_adaptive(setting->busy, &run);
        count(&tally, scores);
        count(total, scores);
    }
    print_row(setting->name, &tally);
}

static bool reaches(double share, double bar, const char *what)
{
    printf("%s: adaptive has %.3f, and %s is %.3f\n", share >= bar ? "ok" : "FAILED", share, what,
           bar);
    return share >= bar;
}

int main(void)
{
    struct tally total = {0};

    printf("Simulated: work as a share of a clairvoyant limit's, as the mean of %d seeds.\n"
           "* is tuned on each run with hindsight, within %.0f%% harm.\n\n"
           "%-14s %9s %9s %9s %9s %9s %9s %6s %6s\n",
           SEEDS, 100 * HARM_BUDGET, "scenario", "fixed*", "on-off*", "step*", "AIMD*", "gradient*",
           "adaptive", "harm", "worst");
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        run_setting(&(struct setting){scenario->name, scenario->name, usual.busy, usual.scale},
                    &total);
    for (size_t index = 0; index < sizeof other_scales / sizeof *other_scales; index++)
        run_setting(&other_scales[index], &total);
    print_row("all", &total);

    printf("\nadaptive harms more than the budget in %d of %d runs.\n", total.over_budget,
           total.runs);
    double share = total.means[ADAPTIVE].share;
    bool beats_baselines =
        reaches(share, total.best_baseline, "the best tuned baseline of each run");
    bool beats_fixed =
        reaches(share, 2 * total.means[BASELINE_FIXED].share, "twice the best fixed limit");
    return beats_baselines && beats_fixed ? 0 : 1;
}
