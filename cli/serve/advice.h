/* Warnings about a job whose settings do not suit its monitor's. */
#ifndef CLI_SERVE_ADVICE_H
#define CLI_SERVE_ADVICE_H

#include "serve/job.h"

#include <tidegate/host.h>

/* Logs each once, not on every call. Under the pacer's lock. */
void advise_on_job(struct job *, const struct tidegate_monitor_status *);

#endif
