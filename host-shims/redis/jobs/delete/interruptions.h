/* Ending the jobs whose data the server replaces. A job that went on would delete keys that nobody
 * asked it to. */
#ifndef REDIS_JOBS_DELETE_INTERRUPTIONS_H
#define REDIS_JOBS_DELETE_INTERRUPTIONS_H

#include "api.h"

bool interruptions_subscribe(struct context *);

#endif
