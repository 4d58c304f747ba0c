/* Ticking the monitor, and keeping the jobs to its limit. */
#ifndef REDIS_PACING_H
#define REDIS_PACING_H

#include "api.h"

/* Ticks and works if either is due. Returns when to call again. */
int64_t pacing_step(struct context *, int64_t now);

/* Applies the limit in force without waiting for a tick. */
void pacing_follow_limit(void);

#endif
