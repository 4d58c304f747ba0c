/* The kinds of job. Of the adapter, only module.c names them. */
#ifndef REDIS_JOBS_JOBS_H
#define REDIS_JOBS_JOBS_H

#include "job.h"

extern const struct job_kind delete_kind;
extern const struct job_kind failover_kind;

#endif
