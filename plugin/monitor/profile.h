/* What a signal is like, judged from its readings alone.
 *
 * Nothing here is learned from the job's own work. So jobs that watch one signal come to the same
 * view of it, whenever each began, and none pushes the others out. */
#ifndef PLUGIN_MONITOR_PROFILE_H
#define PLUGIN_MONITOR_PROFILE_H

#include "monitor/cadence.h"

/* Levels are those of profile_level, and all but the first two are moving averages. */
struct profile {
    double samples; /* a count */
    double last;
    double mean;
    double step;    /* between one sample and the next */
    double swing;   /* between a sample and the mean */
    double error;   /* the level less the aim, over the last few samples */
    double offset;  /* the size of that error, over many */
    double inertia; /* the logarithm of the samples that it takes to answer the work */
    double truth;   /* the level, less some of its noise */
    double harm;    /* the share of the time that this is over `busy` */
    double spikes;  /* the share of the time that a reading is far over, lone ones too */
};

/* A reading's share of `busy`, on the scale that the law works in: logarithmic near 1, where it is
 * 0, and linear towards an idle signal, so that an empty backlog is a finite distance away. */
double profile_level(double share_of_busy);

struct profile profile_start(double level);

/* Every sample goes to this, but only one that `is_typical` moves the averages. */
void profile_measure(struct profile *, double level, struct news, bool is_typical);

/* Takes the error of a sample that the limit was free to correct. */
void profile_note_error(struct profile *, double error, struct news);

/* Every tick goes to this, with the level that is believed and the raw reading. Overload that the
 * work could not have spared is not `is_ours`. */
void profile_note_harm(struct profile *, double level, double share_of_busy, struct news,
                       bool is_ours);

double profile_noise(const struct profile *);

#endif
