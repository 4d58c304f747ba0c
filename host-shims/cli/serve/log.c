#include "serve/log.h"

#include "error.h"
#include "timestamp.h"

#include <stdio.h>
#include <time.h>

void serve_log(enum tidegate_log_level level, const char *format, ...)
{
    static const char *const levels[] = {"error", "warning", "info"};
    struct tidegate_error line;
    struct timespec now;
    va_list arguments;

    va_start(arguments, format);
    error_format_list(&line, TIDEGATE_OK, format, arguments);
    va_end(arguments);
    clock_gettime(CLOCK_REALTIME, &now);
    fprintf(stderr, "%s %s: %s\n", timestamp(now.tv_sec * 1000 + now.tv_nsec / 1000000).text,
            levels[level], line.message);
}
