/* A worker process's own library. */
#ifndef NGINX_WORKER_H
#define NGINX_WORKER_H

#include "conf.h"

#include <tidegate/host.h>

ngx_int_t worker_start(ngx_cycle_t *);
void worker_stop(ngx_cycle_t *);

/* Opens the library as a worker does, says how that went, and closes it. */
void worker_check(ngx_cycle_t *, struct tidegate_error *);

bool worker_is_running(void);

/* Gives the library, on the rules that any worker last accepted. It is cheap. */
struct tidegate *worker_library(void);
/* The same, and says whether this worker could load those rules. */
bool worker_catch_up(void);

/* Visits a line for each thing that is not as nginx.conf asks. */
void worker_each_warning(void (*visit)(void *context, const char *), void *context);

#endif
