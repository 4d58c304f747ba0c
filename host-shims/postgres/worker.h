/* The background worker, which holds the library, ticks it and answers requests. */
#ifndef POSTGRES_WORKER_H
#define POSTGRES_WORKER_H

#include "shared.h"

void worker_install(void);
PGDLLEXPORT void tidegate_worker_main(Datum);

#endif
