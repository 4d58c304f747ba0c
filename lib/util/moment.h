/* A date and time as people type it. */
#ifndef LIB_UTIL_MOMENT_H
#define LIB_UTIL_MOMENT_H

#include <stdint.h>

enum moment_fault {
    MOMENT_OK,
    MOMENT_MALFORMED,
    MOMENT_LACKS_ZONE, /* it is still read, as UTC */
};

/* "2027-01-05T06:00:00.25Z", "2027-01-05 06:00 +02:00" or "2027/01/05 06:00 UTC", in Unix
 * milliseconds. The year comes first, since any other order is ambiguous. */
enum moment_fault moment_parse(const char *text, int64_t *milliseconds);

#endif
