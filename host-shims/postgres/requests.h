/* Carrying a backend's JSON request to the worker, and the answer back. */
#ifndef POSTGRES_REQUESTS_H
#define POSTGRES_REQUESTS_H

#include "shared.h"

#include <tidegate/host/requests.h>

/* For the worker. It never waits for a backend. */
void requests_answer(struct tidegate *, struct tidegate_dispatcher *);

#endif
