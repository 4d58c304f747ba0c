/* How long clients wait, estimated from the turns of the event loop.
 *
 * A turn is the time from one waking of the loop until it could take a new request. The server is
 * single-threaded, so a request that arrives during a turn waits for the rest of it and then for
 * its own. Timing the turns therefore gives the clients' waits without timing any command. */
#ifndef REDIS_TURNS_H
#define REDIS_TURNS_H

#include <tidegate/host/pacer.h>

/* Watching costs system calls in each turn, so it can be left off. */
void turns_watch(struct tidegate_meter *);
void turns_ignore(void);

void turns_note_waking(void);
void turns_note_sleeping(void);

/* The main thread's use of a core, in percent, since the last take or since watching began. */
struct tidegate_reading turns_take_cpu(void);

#endif
