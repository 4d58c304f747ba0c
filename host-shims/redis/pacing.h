/* Ticking the monitor, and keeping a job's paced work to its limit. */
#ifndef REDIS_PACING_H
#define REDIS_PACING_H

#include "job.h"

/* Ticks and works if either is due. Returns when to call again. */
int64_t pacing_step(struct context *, int64_t now, const struct job_kind *);

/* Applies the limit in force without waiting for a tick. */
void pacing_follow_limit(void);

#endif
