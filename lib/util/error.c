#include "util/error.h"

#include "util/text.h"

#include <stdio.h>

void error_format_list(struct tidegate_error *error, int code, const char *format,
                       va_list arguments)
{
    /* Longer than the message, so that the cut is made between characters. */
    char raw[sizeof error->message + 8];

    if (!error)
        return;
    vsnprintf(raw, sizeof raw, format, arguments);
    text_printable(error->message, sizeof error->message, raw);
    error->code = code;
}

void error_format(struct tidegate_error *error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    error_format_list(error, code, format, arguments);
    va_end(arguments);
}

void error_prefix(struct tidegate_error *error, const char *format, ...)
{
    struct tidegate_error prefix;
    va_list arguments;

    if (!error)
        return;
    va_start(arguments, format);
    error_format_list(&prefix, error->code, format, arguments);
    va_end(arguments);
    error_format(error, error->code, "%s%s", prefix.message, error->message);
}
