/* A worker process's own library. */
#ifndef NGINX_WORKER_H
#define NGINX_WORKER_H

#include "module.h"

#include <tidegate/host.h>

ngx_int_t worker_start(ngx_cycle_t *);
void worker_stop(ngx_cycle_t *);

bool worker_is_running(void);

/* Gives the library, on the rules that any worker last accepted. It is cheap. */
struct tidegate *worker_library(void);

#endif
