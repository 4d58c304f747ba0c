#include "serve/log.h"

#include "error.h"
#include "monotonic.h"
#include "timestamp.h"

#include <stdio.h>

void serve_log(enum tidegate_log_level level, const char *format, ...)
{
    static const char *const levels[] = {"error", "warning", "info"};
    struct tidegate_error line;
    va_list arguments;

    va_start(arguments, format);
    error_format_list(&line, TIDEGATE_OK, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s %s: %s\n", timestamp(nanoseconds_on(CLOCK_REALTIME) / 1000000).text,
            levels[level], line.message);
}
