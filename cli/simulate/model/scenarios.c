#include "simulate/model/scenarios.h"

#include <string.h>

const struct scenario scenarios[] = {
    {"daily", "a queue under a load that rises and falls twice", .noise = 0.15},
    {"steady", "a level load", LOAD_STEADY, .noise = 0.15},
    {"shifts", "the load jumps to a new level every few minutes", LOAD_SHIFTS, .noise = 0.15},
    {"bursts", "short bursts on a light load", LOAD_BURSTS, .noise = 0.15},
    {"overload", "the foreground alone overloads the server for a while", LOAD_OVERLOAD,
     .noise = 0.15},
    {"terse", "shifts, with neither used nor demand reported", LOAD_SHIFTS, .noise = 0.15,
     .is_terse = true},
    {"noisy", "readings are off by half", .noise = 0.5, .is_terse = true},
    {"outliers", "one reading in 50 is 5 to 50 times too high", .noise = 0.15, .outliers = 0.02},
    {"base-latency", "the idle server is already at 60% of busy", .base = 0.6, .noise = 0.1},
    {"slow-job", "the job takes about 10 ticks to follow its limit", .noise = 0.15, .inertia = 10},
    {"late-signal", "the signal is a 10-tick average that comes 8 ticks late", .noise = 0.15,
     .delay = 8, .window = 10, .is_terse = true},
    {"drift", "the server loses 35% of its capacity, then regains it", LOAD_STEADY, .noise = 0.15,
     .drift = 0.35},
    {"stalls", "the job idles for two minutes in every ten", .noise = 0.15, .stalls = true},
    {"linear", "the signal grows in line with the load, as CPU use does",
     .response = RESPONSE_LINEAR, .noise = 0.05},
    {"cliff", "the signal is flat until the server is nearly full", .response = RESPONSE_CLIFF,
     .base = 0.2, .noise = 0.15},
    {"backlog", "the signal adds up while there is too much work, as replica lag in bytes does",
     .response = RESPONSE_BACKLOG, .base = 0.05, .noise = 0.05, .delay = 1, .is_terse = true},
    {"lag", "replica lag in whole seconds, with busy at 5", .response = RESPONSE_LAG, .buffer = 5,
     .resolution = 0.2, .is_terse = true},
    {"scraped-lag", "replica lag with busy at 10 ticks, scraped every 15", .response = RESPONSE_LAG,
     .buffer = 10, .scrape = 15, .is_terse = true},
    {"scraped-rate", "a latency averaged over 60 ticks, scraped every 15", .noise = 0.3,
     .window = 60, .scrape = 15, .is_terse = true},
    {"quota", "a processor quota stalls everyone, under a load that jumps", LOAD_PHASES,
     RESPONSE_QUOTA, .buffer = 0.25, .base = 0.05, .phase = 300, .burstiness = 0.05, .noise = 0.1},
    {"nights", "the foreground sometimes stops, and the signal then reads 0", .has_nights = true,
     .noise = 0.15},
    {0},
};

const struct scenario *scenario_find(const char *name)
{
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        if (!strcmp(scenario->name, name))
            return scenario;
    return NULL;
}
