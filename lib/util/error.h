/* Filling in a struct tidegate_error. Each of these accepts NULL and returns the code. */
#ifndef LIB_UTIL_ERROR_H
#define LIB_UTIL_ERROR_H

#include <stdarg.h>
#include <tidegate/base.h>

void error_format_list(struct tidegate_error *, int code, const char *format, va_list)
    TIDEGATE_PRINTF(3, 0);
void error_format(struct tidegate_error *, int code, const char *format, ...) TIDEGATE_PRINTF(3, 4);

/* A macro, so that static analysis sees that a failure is never TIDEGATE_OK. */
#define error_set(error, code, ...) (error_format((error), (code), __VA_ARGS__), (code))
/* For a function that returns whether it worked, and whose callers need only the words. */
#define error_false(error, ...) (error_format((error), TIDEGATE_BAD_REQUEST, __VA_ARGS__), false)
#define error_no_memory(error) error_set((error), TIDEGATE_NO_MEMORY, "out of memory")

/* Puts where it happened in front of the message that is there. */
void error_prefix(struct tidegate_error *, const char *format, ...) TIDEGATE_PRINTF(2, 3);

#endif
