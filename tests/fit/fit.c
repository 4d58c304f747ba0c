/* `./run fit [STEPS]`: fits the constants of plugin/monitor/tuning.h on random model servers.
 *
 * It is an evolution strategy. Each step draws new cases, so there is no fixed set to overfit. On
 * each it tries pairs of opposite random changes to the constants' logarithms, and Adam follows
 * the gradient that they suggest. */
#include "evaluate.h"
#include "monitor/tuning.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFINE(name, value) double name = (value);
#define ROW(name, value) {#name, &(name), (value)},

FITTED_CONSTANTS(DEFINE)

static const struct {
    const char *name;
    double *value;
    double start;
} constants[] = {FITTED_CONSTANTS(ROW)};

enum {
    COUNT = sizeof constants / sizeof *constants,
    PAIRS = 4,
    /* Cases with lower numbers are kept for the report. */
    REPORT_CASES = 100,
    STEPS_MAX = 1000000,
};

static struct fit_case drawn;

static double merit(const struct family *family, struct outcome outcome)
{
    double excess = fmax(outcome.harm - family->tolerance, 0) / 0.009;

    /* The logarithms keep a case that no law could pass from outweighing the rest. */
    return family->weight * fmin(outcome.share, 1) - 0.1 * log1p(excess * excess) -
           0.3 * log(fmax(outcome.peak / 2.3, 1)) - 0.9 * fmax(0.75 - outcome.fairness, 0);
}

static void set_constants(const double *logs, const double *signs, double distance)
{
    for (int index = 0; index < COUNT; index++)
        *constants[index].value =
            constants[index].start * exp(logs[index] + distance * signs[index]);
}

static void probe(const struct family *family, const double *logs, double distance,
                  double *gradient)
{
    double signs[COUNT];

    for (int index = 0; index < COUNT; index++)
        signs[index] = drand48() < 0.5 ? -1 : 1;
    set_constants(logs, signs, distance);
    double gain = merit(family, evaluate_case(&drawn));
    set_constants(logs, signs, -distance);
    gain -= merit(family, evaluate_case(&drawn));
    for (int index = 0; index < COUNT; index++)
        gradient[index] += signs[index] * fmax(-0.25, fmin(0.25, gain)) / distance;
}

static void estimate_gradient(const double *logs, double distance, double *gradient)
{
    static uint32_t number = REPORT_CASES;

    for (const struct family *family = families; family < families + FAMILY_COUNT; family++)
        for (int each = 0; each < family->cases; each++) {
            case_draw(&drawn, family, number++);
            for (int pair = 0; pair < PAIRS; pair++)
                probe(family, logs, distance, gradient);
        }
}

/* Leaves the constants at their mean over the last fifth of the steps. */
static void fit(long steps)
{
    double logs[COUNT] = {0};
    double momentum[COUNT] = {0};
    double square[COUNT] = {0};
    double mean[COUNT] = {0};
    double averaged = 0;

    for (long step = 1; step <= steps; step++) {
        double progress = (double)step / (double)steps;
        double gradient[COUNT] = {0};

        estimate_gradient(logs, 0.1 * (1 - 0.5 * progress), gradient);
        averaged += progress >= 0.8;
        for (int index = 0; index < COUNT; index++) {
            /* The pull towards the start keeps a constant that hardly matters from wandering. */
            double slope = gradient[index] - 0.004 * logs[index];

            momentum[index] += 0.2 * (slope - momentum[index]);
            square[index] += fmax(0.02, 1 / (double)step) * (slope * slope - square[index]);
            logs[index] +=
                0.015 * (1 - 0.8 * progress) * momentum[index] / sqrt(square[index] + 1e-12);
            mean[index] += (logs[index] - mean[index]) / fmax(averaged, 1);
        }
    }
    set_constants(mean, mean, 0);
    for (int index = 0; index < COUNT; index++)
        printf("X(%s, %.3g)\n", constants[index].name, *constants[index].value);
    putchar('\n');
}

static void report(const struct family *family)
{
    struct outcome total = {0};
    int harmful = 0;
    int peaked = 0;
    int unfair = 0;

    for (uint32_t number = 0; number < REPORT_CASES; number++) {
        case_draw(&drawn, family, number);
        struct outcome outcome = evaluate_case(&drawn);

        total.share += outcome.share / REPORT_CASES;
        total.harm += outcome.harm / REPORT_CASES;
        harmful += outcome.harm > 0.03;
        peaked += outcome.peak > 3;
        unfair += outcome.fairness < 0.5;
    }
    printf("%-10s %6.3f %5.1f%% %13d %13d %7d\n", family->name, total.share, 100 * total.harm,
           harmful, peaked, unfair);
}

int main(int count, char **arguments)
{
    char *end = "";
    long steps = count > 1 ? strtol(arguments[1], &end, 10) : 0;

    if (count > 2 || *end || steps < 0 || steps > STEPS_MAX) {
        fprintf(stderr, "give a number of steps from 0 to %d\n", STEPS_MAX);
        return 2;
    }
    if (steps)
        fit(steps);
    printf("%d cases of each family that no fit sees:\n%-10s %6s %6s %13s %13s %7s\n", REPORT_CASES,
           "family", "share", "harm", "harm over 3%", "peak over 3x", "unfair");
    for (const struct family *family = families; family < families + FAMILY_COUNT; family++)
        report(family);
    return 0;
}
