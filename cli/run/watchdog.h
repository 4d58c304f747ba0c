/* The watchdog is a process that starts the job, and holds and releases it as `run` orders. It is
 * the job's parent and subreaper, so the job is exactly its descendants. It has its own session and
 * name, so that what kills `run` misses it. No death leaves the job stopped:
 *
 *   if `run` dies          the watchdog continues the job and sends it SIGTERM
 *   if the watchdog dies   `run`, the next subreaper, does
 *   if both die at once    the kernel does, through lifelines, and a shell thaws the cgroup */
#ifndef CLI_RUN_WATCHDOG_H
#define CLI_RUN_WATCHDOG_H

#include "run/watchdog_link.h"

/* Forks it, so call this before any thread starts. Set `launch` and `method` first. */
bool watchdog_start(struct watchdog *, struct tidegate_error *);

/* Whatever is left of the job is continued and sent SIGTERM. Returns false if the watchdog was
 * killed. */
bool watchdog_finish(struct watchdog *);

#endif
