/* The request vocabulary that every host shares, answered in RESP. */
#ifndef REDIS_REQUESTS_H
#define REDIS_REQUESTS_H

#include "api.h"

#include <tidegate/base.h>

bool requests_start(void);
void requests_stop(void);

/* Replies with the answer, or with only its `member`, unless it fails. `name` may be NULL. */
int requests_answer(struct context *, const char *op, const char *name, const char *member,
                    struct tidegate_error *);

#endif
