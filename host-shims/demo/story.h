/* The demo from start to end: a paced run, two fixed ones, and the checks. */
#ifndef DEMO_STORY_H
#define DEMO_STORY_H

#include <tidegate/base.h>

/* Works in the current folder. `seconds` is the time under load. */
bool story_play(double seconds, struct tidegate_error *);

#endif
