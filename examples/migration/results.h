/* The comparison's closing table. */
#ifndef MIGRATION_RESULTS_H
#define MIGRATION_RESULTS_H

#include "server.h"

struct results {
    struct outcome classic;
    struct outcome adaptive;
    struct outcome low;   /* fixed, to fit beside the peak */
    struct outcome equal; /* fixed, to copy as much as adaptive did */
};

void results_print(const struct results *);

#endif
