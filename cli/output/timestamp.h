#ifndef CLI_OUTPUT_TIMESTAMP_H
#define CLI_OUTPUT_TIMESTAMP_H

#include <stdint.h>
#include <stdio.h>
#include <time.h>

struct timestamp {
    char text[48];
};

/* Unix milliseconds as 2027-01-02T03:04:05.678Z. */
static inline struct timestamp timestamp(int64_t milliseconds)
{
    time_t seconds = milliseconds / 1000;
    struct timestamp out = {"?"};
    struct tm parts;

    if (gmtime_r(&seconds, &parts)) {
        size_t length = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &parts);
        snprintf(out.text + length, sizeof out.text - length, ".%03dZ", (int)(milliseconds % 1000));
    }
    return out;
}

#endif
