/* The demo's calls return false on failure, and leave the cause in a tidegate_error. */
#ifndef MIGRATION_FAILURE_H
#define MIGRATION_FAILURE_H

#include "util/error.h"

#define failure(error, ...) (error_format((error), TIDEGATE_STORE_FAILED, __VA_ARGS__), false)

#endif
