#ifndef ADMIN_H
#define ADMIN_H

#include <tidegate/host.h>

/* Waits up to `wait_ms` for an operator, and answers one request. It speaks as much HTTP as the
 * `tidegate` command needs: POST /v1/OP, with JSON. */
void admin_serve_one(struct tidegate *, int listener, int wait_ms);

#endif
