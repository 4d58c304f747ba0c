/* The linker puts these in place of every call by which an input could open a file, load code,
 * run a command or reach a URL. The shipped policies are linked in. */
#ifndef FUZZ_STAND_INS_H
#define FUZZ_STAND_INS_H

#include <stddef.h>

#define POLICY_DIR "/linked-in"

struct span {
    const char *bytes;
    size_t length;
};

extern struct stand_ins {
    struct span config;
    struct span output; /* of every command and URL */
} stand_ins;

struct span span_of(const char *text);

/* Takes from `rest` what comes before the next separator, and drops the separator. */
struct span span_take(struct span *rest, char separator);

#endif
