/* The adaptive law's constants. Errors and margins are on the scale of profile_level.
 *
 * A name that ends in PERIOD or INERTIA says how much its first part grows with the logarithm of a
 * signal's period, or with its inertia. */
#ifndef PLUGIN_MONITOR_TUNING_H
#define PLUGIN_MONITOR_TUNING_H

/* These are chosen. The four slow rates make the law forget within about a thousand samples: a fit
 * would make them slower still, and exploit the shortness of its runs. */
#define OFFSET_RATE 0.002
#define HARM_RATE 0.0025
#define SPIKE_RATE 0.01
#define WARINESS_FADE 0.001
#define LEVEL_OFFSET 0.15
#define LONE_ROOM 0.6
#define SPIKE_BUDGET 0.05
#define TIMED_SPIKE_BUDGET 0.022
#define EXPECTED_SPIKES 0.12
#define DEMAND_RIDGE 0.001
#define STRAIN_RATE 0.05
#define STEEP_RISE 0.2
#define UNSETTLED_TICKS 4

/* Shares of `busy`. A signal at a tenth of it must always have room. */
#define LOWEST_AIM 0.18
#define SPIKE 1.5
#define MOST_TYPICAL 2.5
#define SWAMPED 100

/* A signal that has never moved may be a backlog that is scraped once a minute. This grows by 2.5
 * times between two scrapes. */
#define BLIND_GROWTH 1.015

/* Of the CPU quota. The aim falls by the second for each factor of e that a job is over its floor.
 */
#define QUOTA_AIM 0.95
#define QUOTA_AIM_HEIGHT 0.005
#define QUOTA_RATE 0.35
#define QUOTA_CAPACITY_KEPT 0.999
#define QUOTA_CREEP 0.1
#define QUOTA_MEMORY 10
#define QUOTA_FILLED 0.8
#define QUOTA_HARM_BUDGET 0.035
#define QUOTA_BLAMED 0.85
/* A signal under this level, about a quarter of `busy`, shows nothing of the room. */
#define QUOTA_FLAT_LEVEL (-1.0)
#define QUOTA_LONE_ROOM 0.3
#define QUOTA_CLEAR_FALL 0.2
#define LEAST_QUOTA_USE 0.4
#define MOST_QUOTA_USE 1.2
/* In multiples of the limit, or of the recent work. A higher `used` is not believed. */
#define MOST_QUOTA_WORK 4

/* These were fitted together on random model servers, by `./run fit`. */
#define FITTED_CONSTANTS(X)                                                                        \
    /* A signal that stands still is taken as sampled at this share of the time that it has. */    \
    X(STILL_SHARE, 0.317)                                                                          \
    /* Measuring a signal. A rate is the weight of a sample in a moving average. */                \
    X(FIRST_STEP, 0.00591)                                                                         \
    X(FIRST_SWING, 0.0768)                                                                         \
    X(LEAST_STEP, 0.00366)                                                                         \
    X(SWING_RATE, 0.0372)                                                                          \
    X(MEAN_RATE, 0.122)                                                                            \
    X(ERROR_RATE, 0.297)                                                                           \
    X(OFFSET_RATE_PERIOD, 0.3)                                                                     \
    X(TRUTH_RATE, 0.505)                                                                           \
    X(TRUTH_RATE_INERTIA, 2.37)                                                                    \
    /* Its inertia, and the delay that follows from it. */                                         \
    X(PROMPT_SWING, 0.807)                                                                         \
    X(PROMPT_OFFSET, 0.455)                                                                        \
    X(SWING_INERTIA, 1.02)                                                                         \
    X(OFFSET_INERTIA, 0.77)                                                                        \
    X(INERTIA_RATE, 0.0338)                                                                        \
    X(BACKLOG_TICKS, 16)                                                                           \
    X(LEAST_DELAY, 1.23)                                                                           \
    /* The margin. */                                                                              \
    X(MARGIN_SWING, 1.41)                                                                          \
    X(MARGIN_PERIOD, 0.0975)                                                                       \
    X(MARGIN_INERTIA, 0.117)                                                                       \
    X(MARGIN_OFFSET, 2)                                                                            \
    X(MARGIN_BACKLOG, 0.32)                                                                        \
    X(MARGIN_BACKLOG_PERIOD, 0.13)                                                                 \
    X(MARGIN_BACKLOG_OFFSET, 0.8)                                                                  \
    X(MARGIN_HARM, 151)                                                                            \
    X(HALF_HEIGHT, 3.49)                                                                           \
    /* Which errors are believed, and which have lasted. */                                        \
    X(LONE_AFTER, 0.32)                                                                            \
    X(LONE_ERROR, 0.504)                                                                           \
    X(RECENT_RATE, 0.0533)                                                                         \
    X(RECENT_RATE_PERIOD, 5.28)                                                                    \
    X(CLIMB_ENDS, 1.07)                                                                            \
    X(LONG_CLIMB, 30.8)                                                                            \
    /* The gain. */                                                                                \
    X(FALL_GAIN, 0.0227)                                                                           \
    X(RISE_GAIN, 0.0471)                                                                           \
    X(GAIN_INERTIA, 1.21)                                                                          \
    X(GAIN_PERIOD, 0.2)                                                                            \
    X(GAIN_NOISE, 0.832)                                                                           \
    X(SURGE_FROM, 0.464)                                                                           \
    X(SURGE_GAIN, 2.32)                                                                            \
    X(SURGE_INERTIA, 11.5)                                                                         \
    X(EBB_FROM, 49.9)                                                                              \
    X(EBB_GAIN, 0.17)                                                                              \
    X(CLIMB_SQUARE, 0.000631)                                                                      \
    X(MOST_CLIMB_GAIN, 0.0694)                                                                     \
    /* Wariness. */                                                                                \
    X(FAR_ROOM, 1.01)                                                                              \
    X(FAR_ROOM_RATE, 0.0953)                                                                       \
    X(WARY_AFTER, 3.72)                                                                            \
    X(WARINESS, 2.7)                                                                               \
    X(WARY_SATURATES, 0.483)                                                                       \
    X(WARINESS_PERIOD, 2.59)                                                                       \
    X(EBB_WARY, 1.04)                                                                              \
    /* The size of a step. */                                                                      \
    X(PEAK_SHARE, 1.25)                                                                            \
    X(PEAK_FADE, 0.00534)                                                                          \
    X(PEAK_KEPT, 173)                                                                              \
    X(MOST_PEAK, 7.94)                                                                             \
    X(MOST_KNOWN_PEAK, 73.7)                                                                       \
    /* What is kept at twice `busy`. */                                                            \
    X(OVERLOAD_KEPT, 0.288)                                                                        \
    X(ONSET_KEPT, 0.324)                                                                           \
    /* Following the demand. */                                                                    \
    X(DEMAND_BAND, 2.17)                                                                           \
    X(DEMAND_RATE, 0.143)                                                                          \
    X(DEMAND_GAIN, 0.662)                                                                          \
    X(DEMAND_JUMP_GAIN, 1.04)                                                                      \
    X(DEMAND_SETTLED, 1.57)                                                                        \
    X(DEMAND_MEAN_RATE, 0.0289)                                                                    \
    X(DEMAND_SLOPE_RATE, 0.00208)                                                                  \
    /* Going back to the work that fitted before, under the same demand. */                        \
    X(EXPECTED_SLOPE, 1.2)                                                                         \
    X(EXPECTED_SHARE, 0.92)                                                                        \
    X(EXPECTED_PULL, 1.11)

#ifdef TIDEGATE_FITTING
#define DECLARE_CONSTANT(name, value) extern double(name);
#else
#define DECLARE_CONSTANT(name, value) static const double name = (value);
#endif

FITTED_CONSTANTS(DECLARE_CONSTANT)

#endif
