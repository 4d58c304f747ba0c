/* Sending a request, and what must be true of any answer. */
#ifndef FUZZ_REQUESTS_H
#define FUZZ_REQUESTS_H

#include "stand_ins.h"

#include <tidegate/host.h>

/* Requires one line of JSON, which refuses the request only for a fault of its own. */
void ask(struct tidegate *, struct span request);

#endif
