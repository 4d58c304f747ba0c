/* The time that this process has spent ready to run, with no core to run on. */
#ifndef POSTGRES_CORE_WAIT_H
#define POSTGRES_CORE_WAIT_H

#include <postgres.h>

/* In microseconds since it began; always 0 if the kernel does not say. It raises no error. */
int64 core_wait_so_far(void);

#endif
