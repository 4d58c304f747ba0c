/* The request vocabulary that every host shares, answered in RESP. */
#ifndef REDIS_REQUESTS_H
#define REDIS_REQUESTS_H

#include "api.h"

#include <tidegate/host/writer.h>

bool requests_start(void);
void requests_stop(void);

/* Starts a request, for the caller to add fields to. `name` may be NULL. */
struct tidegate_writer *requests_begin(const char *name);

/* Sends it, and replies with the answer, or with only its `member`, unless it fails. */
int requests_answer(struct context *, const char *op, const char *member, struct tidegate_error *);

#endif
