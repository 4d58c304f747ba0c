/* Warnings about a job whose settings do not suit its monitor's. */
#ifndef CLI_SERVE_JOB_WARNINGS_H
#define CLI_SERVE_JOB_WARNINGS_H

#include "serve/job.h"

#include <tidegate/host.h>

/* Logs each once, not on every call. Under the scheduler's lock. */
void job_warn_of_settings(struct job *, const struct tidegate_monitor_status *);

#endif
