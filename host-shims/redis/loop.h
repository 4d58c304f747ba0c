/* Running the module's work between the turns of the server's event loop.
 *
 * All of it runs just before the server sleeps, when no command or transaction is under way. Each
 * run ends by setting a timer for the next thing that is due. The timer only wakes the server and
 * sets a flag, so the clients that are ready in that turn are served first. */
#ifndef REDIS_LOOP_H
#define REDIS_LOOP_H

#include "api.h"

bool loop_start(struct context *);
void loop_stop(void);

/* A command may have changed what is due, so look again before the server sleeps. */
void loop_reconsider(void);

#endif
