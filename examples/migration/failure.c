#include "failure.h"

#include <stdarg.h>
#include <stdio.h>

void failure_format(struct tidegate_error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = TIDEGATE_STORE_FAILED;
}
