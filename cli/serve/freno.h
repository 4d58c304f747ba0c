/* The checks that freno's clients, gh-ost among them, speak. */
#ifndef CLI_SERVE_FRENO_H
#define CLI_SERVE_FRENO_H

#include "serve/scheduler.h"

struct freno_answer {
    unsigned status; /* HTTP */
    const char *message;
    struct tidegate_reading value;
    struct tidegate_reading threshold;
};

/* Whether the path starts as one of the checks does. */
bool freno_serves(const char *path);

struct freno_answer freno_check(struct scheduler *, const char *path);

#endif
