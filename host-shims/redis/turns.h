/* How long clients wait, judged from the turns of the event loop. */
#ifndef REDIS_TURNS_H
#define REDIS_TURNS_H

#include <tidegate/monitor.h>

struct turn_readings {
    struct tidegate_reading wait; /* the 99th percentile, in milliseconds */
    struct tidegate_reading cpu;  /* of the main thread, in percent */
};

/* Watching costs a system call a turn, so it can be left off. */
void turns_watch(void);
void turns_ignore(void);

void turns_note_waking(void);

/* Covers the time since the last take, or since watching began. */
struct turn_readings turns_take(void);

#endif
