/* The rehearsal's closing table. */
#ifndef MIGRATION_COMPARISON_H
#define MIGRATION_COMPARISON_H

#include "server.h"

struct comparison {
    struct outcome classic;
    struct outcome adaptive;
    struct outcome low;   /* fixed, to fit beside the peak */
    struct outcome equal; /* fixed, to copy as much as adaptive did */
};

void comparison_print(const struct comparison *);

#endif
