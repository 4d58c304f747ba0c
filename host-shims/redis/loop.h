/* Running the module's work between the turns of the server's event loop. */
#ifndef REDIS_LOOP_H
#define REDIS_LOOP_H

#include "api.h"

bool loop_start(struct context *);
void loop_stop(void);

/* A command may have changed what is due, so look again before the server sleeps. */
void loop_reconsider(void);

#endif
