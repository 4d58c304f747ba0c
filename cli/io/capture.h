/* Bytes from outside, collected up to a cap. */
#ifndef CLI_IO_CAPTURE_H
#define CLI_IO_CAPTURE_H

#include <stdbool.h>
#include <stddef.h>

/* Start with only `most` set. */
struct capture {
    size_t most;
    bool overflowed; /* past `most`, or out of memory; later bytes are dropped */
    size_t length;
    size_t capacity;
    char *bytes; /* the caller frees it */
};

void capture_append(struct capture *, const char *bytes, size_t length);

/* Never NULL, and ends with a NUL. */
const char *capture_text(const struct capture *);

#endif
