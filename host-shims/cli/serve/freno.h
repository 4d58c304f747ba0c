/* The check that freno's clients, gh-ost among them, speak. */
#ifndef SERVE_FRENO_H
#define SERVE_FRENO_H

#include "serve/duty.h"

#include <tidegate/host.h>

struct freno_answer {
    unsigned status; /* HTTP */
    const char *message;
    struct tidegate_reading value;
    struct tidegate_reading threshold;
};

/* `path` is what follows "/check/": APP/TYPE/NAME. */
struct freno_answer freno_check(struct tidegate *, struct duty_ledger *, const char *path);

#endif
