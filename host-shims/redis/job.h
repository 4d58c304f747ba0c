/* All that the adapter knows of a kind of job. Each folder of jobs/ fills in one of these. */
#ifndef REDIS_JOB_H
#define REDIS_JOB_H

#include "api.h"

#include <tidegate/host.h>

/* Work that the monitor paces, in keys to scan. */
struct paced_work {
    /* Scans about this many keys. Returns how many it scanned, which is 0 while it waits. */
    int64_t (*advance)(struct context *, int64_t keys);
    double (*remaining)(void);
    /* How many of the server's commands it has run. They are not the clients' demand. */
    int64_t (*commands_run)(void);
};

struct job_kind {
    /* Adds its subcommands, and subscribes to the events that it needs. */
    bool (*start)(struct context *);
    /* Whether a job is under way. The module is not unloaded meanwhile. */
    bool (*is_open)(void);
    /* Called after each load of the file, which may have removed its monitor or gate. */
    void (*on_reload)(void);
    void (*write_info)(struct info_section *);

    /* The rest are optional. */
    void (*stop)(void);
    /* Does what is due, and returns when to call again. */
    int64_t (*step)(struct context *, int64_t now);
    /* There is one monitor, so exactly one kind has this. */
    const struct paced_work *paced_work;
    /* Adds members to the answer to STATUS. */
    void (*write_status)(struct tidegate_writer *);
    void (*publish)(void (*add)(void *sink, const struct tidegate_sample *), void *sink);
};

#endif
