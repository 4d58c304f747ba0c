/* The demo's calls return false on failure, and leave the cause in a tidegate_error. */
#ifndef MIGRATION_FAILURE_H
#define MIGRATION_FAILURE_H

#include <tidegate/base.h>

void failure_format(struct tidegate_error *, const char *format, ...) TIDEGATE_PRINTF(2, 3);

/* A macro, so that static analysis sees that it is always false. */
#define failure(error, ...) (failure_format((error), __VA_ARGS__), false)

#endif
