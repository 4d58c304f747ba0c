/* The adaptive law's constants. Time is in ticks, and slack is log(busy / signal).
 *
 * Those with two significant digits were fitted together, by an evolutionary search over random
 * simulated servers. Judge a change with `./run bench pacing`. */
#ifndef PLUGIN_MONITOR_TUNING_H
#define PLUGIN_MONITOR_TUNING_H

#include <math.h>

/* Readings beyond these say only "idle" or "swamped". */
#define MOST_SLACK 7.0
#define LEAST_SLACK (-4.0)

/* First guesses. An elasticity is the slack that all of the present work takes. */
#define FIRST_NOISE 0.04
#define FIRST_WANDER 0.003
#define FLOOR_ELASTICITY 0.03
#define USUAL_ELASTICITY 4.0
#define MOST_ELASTICITY 50.0

/* How fast the model comes to doubt itself. */
#define SLACK_DOUBT 0.22
#define COST_DOUBT 0.0015
#define COST_DRIFT 0.00003
#define SHIFT_DOUBT 8.0
#define JITTER_DOUBT 0.3

/* How it learns noise and wander. */
#define NOISE_RATE 0.015
#define WANDER_RATE 0.023
#define LEAST_NOISE 0.0001
#define LEAST_WANDER 0.007
#define ORDINARY_MISS 2.5
#define LONE_MISS 3.0

/* How it tells a shift in load from noise. */
#define MISS_RATE 0.12
#define SURGE_LEVEL 0.57
#define EBB_LEVEL 0.71
#define UNREST_KEPT 0.8
#define CALM 0.3
#define TREND_RATE 0.015

/* How it chooses a delay. */
#define FIT_BATCH 4
#define FIT_KEPT 0.996
#define BETTER_FIT 3.0
#define SLOW_HANDICAP 15.0
#define USE_RATIO_RATE 0.0007
#define MOST_USE_RATIO 4.0

/* The margin. */
#define FIRST_CAUTION 2.4
#define LEAST_CAUTION 0.5
#define MOST_CAUTION 8.0
#define CAUTION_RATE 0.14
#define HARM_BUDGET 0.019
#define HARM_SHARPNESS 1.5
#define SURGE_HARM 1.7
#define WANDER_AHEAD 1.6
#define MOST_MARGIN 0.9
#define RETREAT 0.12
#define TREND_AHEAD 2.5

/* The step. */
#define RISE_GAIN 0.8
#define FALL_GAIN 1.0
#define COST_CAUTION 0.18
#define LEAST_GROWTH 0.1
#define PROVEN_KEPT 0.9995
#define IDLE_KEPT 0.99
#define CREDIT_RATE 0.1

/* At twice busy the limit falls at once. After this many ticks it halves, then quarters, and so on.
 */
#define GROSS_KEPT 0.9
#define GROSS_SLACK (-0.69)
#define GROSS_PATIENCE 3

/* After this many at a tenth of busy, it grows by at least 1%, then 2%, and so on. */
#define IDLE_SLACK 2.3
#define IDLE_PATIENCE 40

/* Unlike fmin and fmax, these compile to one instruction. */
static inline double smaller(double first, double second)
{
    return first < second ? first : second;
}

static inline double larger(double first, double second)
{
    return first > second ? first : second;
}

static inline double clamp(double value, double least, double most)
{
    return smaller(larger(value, least), most);
}

#endif
